{{- if not .Values.auth.tokensSecret }}
{{- $name := include "floodprone.tokensSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "floodprone.labels" . | nindent 4 }}
{{- if $kept }}
data: {{ toJson $kept }}
{{- else }}
{{- $tokens := printf "reader read %s\nwriter write %s\nreleaser write,release %s\n" (randAlphaNum 40) (randAlphaNum 40) (randAlphaNum 40) }}
data:
  tokens: {{ b64enc $tokens }}
{{- end }}
{{- end }}

{{- if not (or .Values.store.endpoint .Values.store.credentialsSecret) }}
{{- $name := include "floodprone.storeSecret" . }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace $name).data }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "floodprone.labels" . | nindent 4 }}
{{- if $kept }}
data: {{ toJson $kept }}
{{- else }}
data:
  AWS_ACCESS_KEY_ID: {{ randAlphaNum 20 | b64enc }}
  AWS_SECRET_ACCESS_KEY: {{ randAlphaNum 40 | b64enc }}
{{- end }}
{{- end }}
