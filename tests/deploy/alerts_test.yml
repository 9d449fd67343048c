# For `promtool test rules`. Each alert fires when it should, and not before.
rule_files: [../../charts/floodprone/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy system raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="floodprone", instance="a"}', values: 1x10 0 1x60}
      - {series: 'floodprone_leader{instance="a"}', values: 1x10 0 0x60}
      - {series: 'floodprone_leader{instance="b"}', values: 0x12 1x60}
      - {series: 'floodprone_requests_total{code="OK"}', values: 0+100x70}
      - {series: 'floodprone_requests_total{code="INVALID_ARGUMENT"}', values: 0+100x70}
      - {series: 'floodprone_requests_total{code="INTERNAL"}', values: 0+1x70}
      - {series: 'floodprone_queue_lag_seconds{stage="tuning", lane="long"}', values: 0+120x70}
      - {series: 'floodprone_task_retries_total{stage="tuning", lane="long"}', values: 0x30 3x40}
      - {series: 'floodprone_dead_letters_total{reason="attempts"}', values: 2x70}
      - {series: 'floodprone_schedule_failed{schedule="town"}', values: 0x70}
      - {series: 'floodprone_schedule_lateness_seconds{schedule="town"}', values: 0+60x10 0x60}
      - {series: 'floodprone_map_held{map="town"}', values: 0x70}
      - {series: 'floodprone_map_age_seconds{map="town"}', values: 31536000+60x70}
      - {series: floodprone_retention_failures_total, values: 0x30 1x40}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[70m])', eval_time: 70m, exp_samples: []}

  - name: every fault raises its alert, once for two gateways
    interval: 1m
    input_series:
      - {series: 'up{job="floodprone", instance="a"}', values: 0x30}
      - {series: 'floodprone_leader{instance="b"}', values: 0x30}
      - {series: 'floodprone_requests_total{code="OK"}', values: 0+100x30}
      - {series: 'floodprone_requests_total{code="UNAVAILABLE"}', values: 0+10x30}
      - {series: 'floodprone_queue_lag_seconds{stage="ingestion", lane="short"}', values: 1800+60x30}
      - {series: 'floodprone_task_retries_total{stage="training", lane="short"}', values: 0+1x30}
      - {series: 'floodprone_dead_letters_total{reason="attempts"}', values: 0x20 1x10}
      - {series: 'floodprone_schedule_failed{schedule="town", instance="a"}', values: 0x20 1x10}
      - {series: 'floodprone_schedule_failed{schedule="town", instance="b"}', values: 0x20 1x10}
      - {series: 'floodprone_schedule_lateness_seconds{schedule="town"}', values: 0+60x30}
      - {series: 'floodprone_map_held{map="town"}', values: 1x30}
      - {series: 'floodprone_map_age_seconds{map="town"}', values: 40000000+60x30}
      - {series: floodprone_retention_failures_total, values: 0x5 1x9 2x9 3x5}
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="FloodproneServiceDown"}', value: 1}
          - {labels: '{alertname="FloodproneNoLeader"}', value: 1}
          - {labels: '{alertname="FloodproneRequestsFailing"}', value: 1}
          - {labels: '{alertname="FloodproneQueueStalled"}', value: 1}
          - {labels: '{alertname="FloodproneTasksRetried"}', value: 1}
          - {labels: '{alertname="FloodproneDeadLetters"}', value: 1}
          - {labels: '{alertname="FloodproneScheduleFailed"}', value: 1}
          - {labels: '{alertname="FloodproneScheduleLate"}', value: 1}
          - {labels: '{alertname="FloodproneVersionHeld"}', value: 1}
          - {labels: '{alertname="FloodproneMapStale"}', value: 1}
          - {labels: '{alertname="FloodproneRetentionFailing"}', value: 1}
    alert_rule_test:
      - eval_time: 30m
        alertname: FloodproneScheduleFailed
        exp_alerts:
          - exp_labels: {severity: critical, schedule: town}
            exp_annotations: {summary: The last run of town failed. The live map is as it was.}
