# docs/operations.md explains how to size and run the chart.

image:
  # Build deploy/Dockerfile and push it to a registry of your own.
  repository: localhost/floodprone
  tag: ""  # The chart's appVersion, if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  bootstrap: ""  # HOST:PORT[,HOST:PORT]
  protocol: PLAINTEXT  # Or SSL, SASL_PLAINTEXT, SASL_SSL.
  saslMechanism: SCRAM-SHA-512
  credentialsSecret: ""  # With the keys username and password.
  caSecret: ""  # With the key ca.crt.
  topicPrefix: floodprone
  partitions: 32  # The most pods that a lane can use. Fixed at the first start.

store:
  endpoint: ""  # https://HOST[:PORT]
  bucket: floodprone
  region: ""  # If empty, the one in the endpoint's name, or else us-east-1.
  credentialsSecret: ""  # With the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  caSecret: ""  # With the key ca.crt, if a private authority signed the store's certificate.

# One unreplicated broker if kafka.bootstrap is empty, and one single-drive store if store.endpoint is.
trial:
  enabled: true  # If false, a missing address is an error.
  kafka:
    image: apache/kafka:4.3.1
    storage: 5Gi
  store:
    image: pgsty/silo:RELEASE.2026-09-03T13-18-01Z
    storage: 50Gi
  storageClass: ""

auth:
  # A secret whose key `tokens` has lines of NAME ROLE[,ROLE] TOKEN. If empty, one is generated with
  # a reader, a writer and a releaser, and kept over upgrades. That takes `helm install` or
  # `helm upgrade`: a tool that applies `helm template` would get new tokens each time.
  tokensSecret: ""

tls:
  secret: ""  # With the keys tls.crt and tls.key.
  requireClientCertificates: false  # Signed by the same secret's ca.crt.

retention:
  enabled: true
  cacheDays: 7  # How long a finished job's intermediate results stay for reuse.
  keepDays: null  # How long jobs and superseded dataset versions stay. For ever, if null.
  auditDays: 400  # How long the audit log's entries stay.

# Further FLOODPRONE_* settings for every service, as NAME: VALUE.
env: {}

serviceAccount:
  create: true
  name: ""  # The release's, if empty and it is created. Its token is never mounted.
  annotations: {}

# For the pods of every service. `gateway` and each lane take these keys too: there a mapping adds
# to this one, and a list replaces it.
podAnnotations: {}
podLabels: {}
podSecurityContext:  # Set the three ids to null where the cluster assigns them, as OpenShift does.
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
affinity: {}
priorityClassName: ""
extraVolumes: []
extraVolumeMounts: []

gateway:
  replicas: 2
  resources:
    # Unless set, 250m, 512Mi and 2Gi of ephemeral storage, or less beside the trial broker and store.
    requests: {}
    limits: {memory: 2Gi}
  cache: 10Gi
  scratch: 20Gi
  env: {}
  nodeSelector: {}
  tolerations: []
  service:
    type: ClusterIP
    port: 50051
    annotations: {}
    # A NodePort or LoadBalancer needs tls.secret, unless something in front of it ends TLS.
    allowPlaintext: false
  # Tiles, rasters and the review site, on the same Service and with the same tokens and TLS.
  http:
    enabled: true
    port: 8080
    url: ""  # As readers reach it, such as https://maps.example.org. The ingress's host, if empty.

# The two need different hosts. Annotations for ingress-nginx are added to those given here.
ingress:
  http:
    enabled: false
    host: ""
    className: ""
    annotations: {}
    tlsSecret: ""
    allowPlaintext: false  # With no tlsSecret, if something in front of the ingress ends TLS.
  grpc:
    enabled: false
    host: ""
    className: ""
    annotations: {}
    tlsSecret: ""
    allowPlaintext: false

# Each lane of each service is a Deployment, which takes `defaults` for what it does not set.
workers:
  defaults:
    enabled: true
    replicas: 1
    tasks: 2  # At once, in each pod.
    drainSeconds: 120  # How long a stopping pod may finish its tasks before it hands them back.
    resources:
      # Unless set, 500m, 1Gi and 2Gi of ephemeral storage, or less beside the trial broker and store.
      requests: {}
      limits: {cpu: "2", memory: 4Gi}
    cache: 10Gi  # Of blobs fetched from the store.
    scratch: 20Gi  # Of disk, for the cache and temporary files.
    gpus: 0
    gpuResource: nvidia.com/gpu
    image: ""  # In full, for a lane that needs another build of the same code, such as one with CUDA.
    runtimeClassName: ""
    minReplicas: 1  # With KEDA.
    maxReplicas: 8
    env: {}
    nodeSelector: {}
    tolerations: []
  ingestion:
    short: {}
  sampling:
    short: {}
  training:
    short: {}
  tuning:
    short: {}
    long: {drainSeconds: 3600, minReplicas: 0}
  prediction:
    short: {}

keda:
  enabled: false
  cooldownSeconds: 600

networkPolicy:
  enabled: true
  # Who may call the gateway and the services, and who may read their metrics.
  clients:
    - podSelector: {}
  monitoring:
    - namespaceSelector: {}
  # Where the ingress controller runs. It may reach only the gateway's ports that have an ingress.
  ingressControllers:
    - namespaceSelector: {}
  # Pods may reach DNS and the ports of kafka.bootstrap and store.endpoint. A policy matches a pod's
  # port, so state the store's here if its Service has another.
  storePort: null
  # Further rules: for webhooks, or if the brokers advertise other ports.
  extraEgress: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false  # A ConfigMap that Grafana's sidecar picks up.
  labels: {}  # For the first two, to match the Prometheus operator's selectors.
