{{- $name := include "floodprone.name" . }}
{{- $labels := merge (include "floodprone.labels" . | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  # Makes the job "floodprone", which the alert on `up` relies on.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "floodprone.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: metrics, interval: 30s}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec: {{- .Files.Get "monitoring/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels:
    {{- include "floodprone.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  floodprone.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
