# docs/operations/kubernetes.md is the manual. The defaults run everything, servers included, in the cluster.

image:
  # Build it from the Dockerfile, and push it where your nodes can pull it.
  repository: bulkhead
  tag: "" # By default, the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# The tables of docs/reference/configuration.md, for every role. The chart sets addresses and paths itself,
# and takes credentials only from Secrets.
config:
  log:
    format: json

# Secrets of your own. Those that are not named here are generated once, and outlive the release.
existingSecrets:
  # Of what `bulkhead keygen` makes: ca.crt, ca.key, sealing.pub and sealing.key,
  keys: ""
  # and storage.key.
  storageKey: ""
  # TENANT.key for each tenant that has a storage key of its own. This one is never generated.
  tenantKeys: ""
  # admin-key, and for bundled servers nats-password, nats-client-password, redis-password,
  # s3-access-key and s3-secret-key. Each is letters and digits, and starts with a letter.
  credentials: ""
  # `proxy`, for a gateway.proxy with a password, and `tracing-headers`. It is never generated.
  settings: ""

api:
  replicas: 2
  service:
    type: ClusterIP
    annotations: {}
  # A Secret with tls.crt and tls.key. Without one, the api speaks plain HTTP.
  tlsSecret: ""
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  # For each kind of pod: nodeSelector, tolerations, affinity and priorityClassName.
  scheduling: {}

dispatcher:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}
  scheduling: {}

worker:
  replicas: 2 # Unless autoscaling is enabled.
  # capabilities  Root with thirteen capabilities, so that each VM gets a user id of its own.
  # unprivileged  Not root, with no capability. Needs Kubernetes 1.33, and nodes that allow user
  #               namespaces and whose /dev/kvm is open to all. Not Bottlerocket or Ubuntu.
  # privileged    All of root's rights. It needs no device plugin.
  privilege: capabilities
  # The runtime's default profiles forbid making a jail. A Localhost profile that allows it will do.
  seccompProfile: {type: Unconfined}
  appArmorProfile: {type: Unconfined}
  # A worker that is told to stop lets its jobs finish, and then pauses its sandboxes.
  drainSeconds: 60
  pauseSeconds: 240
  # VMs get three quarters of the memory limit, unless config.worker.memory_mib is set.
  resources:
    requests: {cpu: "2", ephemeral-storage: 20Gi}
    limits: {memory: 8Gi}
  scheduling: {}

gateway:
  # Secrets for config.gateway.secrets to name, each mounted at /etc/bulkhead/secrets/NAME.
  mountSecrets: []
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 1Gi}

kvm:
  # Without KVM, code runs on gVisor. If that fails its trial on a node, QEMU emulates the VMs,
  # which is slow and leaves isolation to the jail.
  enabled: true
  # What a worker asks for to be given /dev/kvm.
  resource: devices.bulkhead.internal/kvm
  # Offers that resource on the workers' nodes. Disable it if another plugin does.
  devicePlugin:
    enabled: true
    image: squat/generic-device-plugin:0.1.0
    kubeletFolder: /var/lib/kubelet

# Workers follow bulkhead_workers_wanted. It needs KEDA, and monitoring.serviceMonitor.
autoscaling:
  enabled: false
  prometheusUrl: ""
  minWorkers: 1
  maxWorkers: 20

nats:
  # Copies of each stream, and the number of bundled servers. It cannot be changed later.
  replicas: 3
  # To use your own servers, name a Secret that has their `url`, and say which of user.creds,
  # ca.crt, tls.crt and tls.key it has too. With a `system-url` there, API keys work on NATS.
  external:
    secret: ""
    files: []
  bundled:
    # Its probe needs sh, wget and nc. Before 2.14, a server whose disk fills can lose messages.
    image: nats:2.14.11-alpine
    # Syncs each write before it is acknowledged. Without that, a power cut loses the latest.
    sync: true
    # JetStream keeps to four fifths of it.
    storage: {size: 20Gi, className: ""}
    resources:
      requests: {cpu: 200m, memory: 512Mi}
      limits: {memory: 4Gi}
    scheduling: {}

redis:
  # Likewise, with `url`, and any of ca.crt, tls.crt and tls.key.
  external:
    secret: ""
    files: []
  bundled:
    image: redis:7.0.15-alpine
    resources:
      requests: {cpu: 100m, memory: 64Mi}
      limits: {memory: 512Mi}
    scheduling: {}

s3:
  bucket: bulkhead
  # Likewise, with `access-key`, `secret-key`, and perhaps ca.crt.
  external:
    secret: ""
    files: []
    endpoint: "" # By default, AWS.
    region: "" # By default, the bucket's.
    # Instead of keys, use the IAM role of the service account RELEASE-roles, or else the node's.
    iamRole:
      enabled: false
      serviceAccountAnnotations: {}
  # One SeaweedFS server, so snapshots are only as safe as its volume.
  bundled:
    image: chrislusf/seaweedfs:4.18
    # As for NATS. It needs a volume with ext4, XFS or Btrfs.
    sync: true
    storage: {size: 100Gi, className: ""}
    resources:
      requests: {cpu: 200m, memory: 512Mi}
      limits: {memory: 4Gi}
    scheduling: {}

networkPolicy:
  enabled: true
  # Who else may connect, as NetworkPolicy peers. An empty list admits nobody.
  apiClients:
    - namespaceSelector: {}
    - ipBlock: {cidr: 0.0.0.0/0}
  natsClients: []
  # Metrics name tenants, and ask for no key.
  scrapers:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Where external servers are, for the api and the dispatcher.
  externalServers:
    - namespaceSelector: {}
    - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
  # What gateways may reach for their jobs, whatever a job's policy allows.
  origins:
    - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}

# The first two need the Prometheus operator. `labels` are those by which it, or Grafana, selects.
monitoring:
  serviceMonitor:
    enabled: false
    labels: {}
  rules:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
