{{- $values := .Values }}
{{- $image := printf "%s:%s" $values.image.repository ($values.image.tag | default .Chart.AppVersion) }}
{{- $shared := dict
  "FLOODPRONE_LISTEN" "0.0.0.0:50051"
  "FLOODPRONE_METRICS_LISTEN" "0.0.0.0:9090"
  "FLOODPRONE_TOKENS_FILE" "/etc/floodprone/tokens/tokens"
  "FLOODPRONE_CACHE" "/tmp/cache"
  "FLOODPRONE_STORE" (printf "s3://%s" $values.store.bucket)
  "FLOODPRONE_S3_ENDPOINT" (include "floodprone.endpoint" .)
  "FLOODPRONE_KAFKA" (include "floodprone.bootstrap" .)
  "FLOODPRONE_KAFKA_PROTOCOL" $values.kafka.protocol
  "FLOODPRONE_TOPIC_PREFIX" $values.kafka.topicPrefix
  "FLOODPRONE_PARTITIONS" $values.kafka.partitions }}
{{- $secrets := dict "tokens" (include "floodprone.tokensSecret" .) }}
{{- $sasl := hasPrefix "SASL" $values.kafka.protocol }}
{{- if $sasl }}
{{- $_ := required "SASL needs kafka.credentialsSecret, with the keys username and password." $values.kafka.credentialsSecret }}
{{- $_ = set $shared "FLOODPRONE_KAFKA_SASL_MECHANISM" $values.kafka.saslMechanism }}
{{- end }}
{{- with $values.kafka.caSecret }}
{{- $_ := set $secrets "kafka" . }}
{{- $_ = set $shared "FLOODPRONE_KAFKA_CA" "/etc/floodprone/kafka/ca.crt" }}
{{- end }}
{{- with $values.store.region }}{{ $_ := set $shared "AWS_REGION" . }}{{ end }}
{{- with $values.store.caSecret }}
{{- $_ := set $secrets "store" . }}
{{- $_ = set $shared "SSL_CERT_FILE" "/etc/floodprone/store/ca.crt" }}
{{- end }}
{{- with $values.tls.secret }}
{{- $_ := set $secrets "tls" . }}
{{- $_ = set $shared "FLOODPRONE_TLS_CERT" "/etc/floodprone/tls/tls.crt" }}
{{- $_ = set $shared "FLOODPRONE_TLS_KEY" "/etc/floodprone/tls/tls.key" }}
{{- end }}
{{- if $values.tls.requireClientCertificates }}
{{- $_ := required "tls.requireClientCertificates needs tls.secret." $values.tls.secret }}
{{- $_ = set $shared "FLOODPRONE_TLS_CLIENT_CA" "/etc/floodprone/tls/ca.crt" }}
{{- end }}

{{- range include "floodprone.workloads" . | fromYamlArray }}
{{- $env := dict "FLOODPRONE_DRAIN_SECONDS" (int .drainSeconds) "FLOODPRONE_CACHE_LIMIT" (printf "%sB" .cache) }}
{{- if .lane }}
{{- $env = merge $env (dict "FLOODPRONE_LANES" .lane "FLOODPRONE_WORKERS" .tasks) }}
{{- else }}
{{- $env = merge $env (dict "FLOODPRONE_RETENTION" $values.retention.enabled "FLOODPRONE_CACHE_DAYS" $values.retention.cacheDays "FLOODPRONE_AUDIT_DAYS" $values.retention.auditDays) }}
{{- with $values.retention.keepDays }}{{ $_ := set $env "FLOODPRONE_KEEP_DAYS" . }}{{ end }}
{{- end }}
{{- $http := and (not .lane) $values.gateway.http.enabled }}
{{- if $http }}
{{- $_ := set $env "FLOODPRONE_HTTP_LISTEN" "0.0.0.0:8080" }}
{{- $ingress := $values.ingress.http }}
{{- with $values.gateway.http.url | default (ternary (print "https://" $ingress.host) "" $ingress.enabled) }}
{{- $_ := set $env "FLOODPRONE_HTTP_URL" . }}
{{- end }}
{{- end }}
{{- $trial := not (or $values.kafka.bootstrap $values.store.endpoint) }}
{{- $requests := include "floodprone.requests" (dict "trial" $trial "lane" .lane) | fromYaml }}
{{- $resources := mergeOverwrite (dict "requests" $requests) (deepCopy .resources) }}
{{- $tolerations := .tolerations }}
{{- if .gpus }}
{{- $resources = mergeOverwrite $resources (dict "limits" (dict .gpuResource .gpus)) }}
{{- $tolerations = append $tolerations (dict "key" .gpuResource "operator" "Exists" "effect" "NoSchedule") }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
  labels:
    {{- include "floodprone.labels" $ | nindent 4 }}
    {{- include "floodprone.workloadSelector" . | nindent 4 }}
spec:
  {{- if not (and .lane $values.keda.enabled) }}
  replicas: {{ .replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "floodprone.selector" $ | nindent 6 }}
      {{- include "floodprone.workloadSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "floodprone.labels" $ | nindent 8 }}
        {{- include "floodprone.workloadSelector" . | nindent 8 }}
        floodprone/tier: service
        {{- with .podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ toJson .podAnnotations }}
    spec:
      {{- include "floodprone.isolatedPod" . | nindent 6 }}
      serviceAccountName: {{ include "floodprone.serviceAccount" $ | quote }}
      securityContext: {{ toJson .podSecurityContext }}
      {{- with .priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity: {{ toJson .affinity }}
      terminationGracePeriodSeconds: {{ add .drainSeconds 20 }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson $tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "floodprone.selector" $ | nindent 14 }}
              {{- include "floodprone.workloadSelector" . | nindent 14 }}
      containers:
        - name: {{ .component }}
          image: {{ .image | default $image | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [floodprone-service, {{ .component }}]
          securityContext: {{ toJson .securityContext }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
            {{- if $http }}
            - {name: http, containerPort: 8080}
            {{- end }}
          env:
            {{- range $name, $value := mergeOverwrite $env $shared $values.env .env }}
            - {name: {{ quote $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
            {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ include "floodprone.storeSecret" $ | quote }}, key: {{ . }}}
            {{- end }}
            {{- range ternary (list "username" "password") list $sasl }}
            - name: FLOODPRONE_KAFKA_{{ upper . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $values.kafka.credentialsSecret }}, key: {{ . }}}
            {{- end }}
          # Over plain HTTP, since the kubelet's gRPC probe cannot speak TLS.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
            {{- range $name, $_ := $secrets }}
            - {name: {{ $name }}, mountPath: /etc/floodprone/{{ $name }}, readOnly: true}
            {{- end }}
            {{- range .extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- range .extraVolumes }}
        - {{ toJson . }}
        {{- end }}
        - name: scratch
          emptyDir: {sizeLimit: {{ .scratch }}}
        {{- range $name, $secret := $secrets }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288}  # 0440
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
  labels: {{- include "floodprone.labels" $ | nindent 4 }}
spec:
  # Not minAvailable, which would keep a node with a lone worker from ever draining.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "floodprone.selector" $ | nindent 6 }}
      {{- include "floodprone.workloadSelector" . | nindent 6 }}
{{- end }}
