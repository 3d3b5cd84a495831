# Required. Build it from deploy/Dockerfile, and push it to a registry of your own.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# Required. A Secret with the keys admin-password and cluster-secret.
secretName: ""
# Encrypt data at rest, under that Secret's key master-key.
encryptAtRest: false

# Raise it at any time. Before lowering it, drain and remove the last nodes.
replicas: 3
# The first pods found the cluster, and the rest join it. Five give it five voters.
founders: 3

storage:
  size: 100Gi
  # Empty is the cluster's default class.
  className: ""

# A node sizes its memory budget by the limit.
resources:
  requests: {cpu: "1", memory: 2Gi}
  limits: {memory: 2Gi}

tls:
  # A kubernetes.io/tls Secret. It is reloaded when it changes.
  secretName: ""
  # False leaves the inside Kafka listener and the HTTP listener without TLS.
  inside: true

# A Kafka listener for clients outside Kubernetes, with a load balancer for each pod. It needs TLS.
outside:
  enabled: false
  # Clients are told POD.DOMAIN, so point each such name at the Service POD-outside.
  domain: ""
  port: 9094
  annotations: {}
  sourceRanges: []

spread:
  # With DoNotSchedule, every Kubernetes node needs the label topology.kubernetes.io/zone.
  zones: ScheduleAnyway
  # False lets pods share a machine, whose loss then takes several replicas.
  onePerMachine: true

# For the Prometheus Operator.
podMonitor:
  enabled: false
  # A Secret whose key "token" is an API token that may describe the cluster.
  tokenSecretName: ""
  labels: {}
  tlsConfig: {}

# More keys for the config file, such as {default-partitions: 6}. A change restarts the pods in turn.
config:
  log-format: json

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
clusterDomain: cluster.local
