{{- if .Values.keda.enabled }}
{{- $kafka := .Values.kafka }}
{{- $name := include "floodprone.name" . }}
{{- $sasl := hasPrefix "SASL" $kafka.protocol }}
{{- if or $sasl $kafka.caSecret }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ $name }}-kafka
  labels: {{- include "floodprone.labels" . | nindent 4 }}
spec:
  secretTargetRef:
    {{- range ternary (list "username" "password") list $sasl }}
    - {parameter: {{ . }}, name: {{ quote $kafka.credentialsSecret }}, key: {{ . }}}
    {{- end }}
    {{- with $kafka.caSecret }}
    - {parameter: ca, name: {{ quote . }}, key: ca.crt}
    {{- end }}
{{- end }}
{{- range include "floodprone.workloads" . | fromYamlArray }}
{{- if .lane }}
{{- $topic := printf "%s.%s.%s" $kafka.topicPrefix .component .lane }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ .name }}
  labels: {{- include "floodprone.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ .name }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ min .maxReplicas $kafka.partitions }}
  pollingInterval: 10
  cooldownPeriod: {{ $.Values.keda.cooldownSeconds }}
  triggers:
    # A running task's offset is uncommitted, so it counts as lag and keeps its pod. While tasks queue,
    # the gateway sends two for each slot, so the pods double until the queue is gone.
    - type: kafka
      metadata:
        bootstrapServers: {{ include "floodprone.bootstrap" $ | quote }}
        topic: {{ quote $topic }}
        consumerGroup: {{ quote $topic }}
        lagThreshold: {{ quote .tasks }}
        offsetResetPolicy: earliest
        {{- if $sasl }}
        sasl: {{ get (dict "PLAIN" "plaintext" "SCRAM-SHA-256" "scram_sha256" "SCRAM-SHA-512" "scram_sha512") $kafka.saslMechanism }}
        {{- end }}
        {{- if hasSuffix "SSL" $kafka.protocol }}
        tls: enable
        {{- end }}
      {{- if or $sasl $kafka.caSecret }}
      authenticationRef:
        name: {{ $name }}-kafka
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
