# Everything that can be brought from outside, and everything that can be switched on.
image: {repository: example.com/bulkhead, pullSecrets: [{name: pull}]}
existingSecrets:
  {keys: own-keys, storageKey: own-storage-key, credentials: own-credentials, settings: own-settings}
config:
  nats: {max_storage_mib: 100000}
  s3: {path_style: false}
  pool: {templates: {data: {min_ready: 1}}}
  quotas: {interns: {max_vms: 10, max_stored_mib: 2000000}}
  gateway:
    ceilings: {"*": {allow: [{host: "*.example.com", methods: [GET, HEAD]}]}}
    secrets:
      example:
        file: /etc/bulkhead/secrets/example/token
        hosts: [api.example.com]
        header: "Authorization: Bearer {}"
api:
  service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
  tlsSecret: own-tls
worker:
  privilege: unprivileged
  seccompProfile: {type: Localhost, localhostProfile: bulkhead.json}
  scheduling:
    nodeSelector: {example.com/kvm: "true"}
    tolerations: [{key: example.com/kvm, operator: Exists}]
gateway: {mountSecrets: [example]}
kvm: {resource: example.com/kvm, devicePlugin: {enabled: false}}
autoscaling: {enabled: true, prometheusUrl: "http://prometheus.example.com:9090", minWorkers: 2}
nats: {external: {secret: own-nats, files: [user.creds, ca.crt, tls.crt, tls.key]}}
redis: {external: {secret: own-redis, files: [ca.crt]}}
s3: {external: {secret: own-s3, files: [ca.crt], endpoint: "https://s3.example.com"}}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  rules: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
