# docs/operations.md says what to do for each. They expect the scrape job to be named "floodprone".
groups:
  - name: floodprone
    rules:
      - alert: FloodproneServiceDown
        expr: up{job="floodprone"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not answered for five minutes."
      - alert: FloodproneNoLeader
        expr: absent(floodprone_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway leads, so no job or schedule moves.
      - alert: FloodproneRequestsFailing
        expr: >
          sum(rate(floodprone_requests_total{code=~"INTERNAL|UNAVAILABLE"}[10m]))
          / sum(rate(floodprone_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls fail through no fault of the caller's.
      - alert: FloodproneQueueStalled
        expr: >
          max by (stage, lane) (floodprone_queue_lag_seconds{lane="short"}) > 1800
          or max by (stage, lane) (floodprone_queue_lag_seconds{lane="long"}) > 6 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Tasks wait too long in the {{ $labels.lane }} lane of {{ $labels.stage }}."
      - alert: FloodproneTasksRetried
        expr: sum by (stage, lane) (increase(floodprone_task_retries_total[30m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "Tasks keep being retried in the {{ $labels.lane }} lane of {{ $labels.stage }}."
      - alert: FloodproneDeadLetters
        expr: sum by (reason) (increase(floodprone_dead_letters_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A message was given up on ({{ $labels.reason }})."
      - alert: FloodproneScheduleFailed
        expr: max by (schedule) (floodprone_schedule_failed) == 1
        labels: {severity: critical}
        annotations:
          summary: "The last run of {{ $labels.schedule }} failed. The live map is as it was."
      - alert: FloodproneScheduleLate
        expr: min by (schedule) (floodprone_schedule_lateness_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tick of {{ $labels.schedule }} is over 15 minutes past, and its run has not started."
      - alert: FloodproneVersionHeld
        expr: max by (map) (floodprone_map_held) == 1
        labels: {severity: warning}
        annotations:
          summary: "The release gate held the newest version of {{ $labels.map }}."
      - alert: FloodproneMapStale
        expr: min by (map) (floodprone_map_age_seconds) > 400 * 86400
        labels: {severity: info}
        annotations:
          summary: "The live version of {{ $labels.map }} is over 400 days old."
      - alert: FloodproneRetentionFailing
        expr: sum(increase(floodprone_retention_failures_total[6h])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Retention keeps failing, so the store only grows.
