# The chart, made to fit one emulated node, with the images that build_image.sh makes.
image: {repository: localhost/bulkhead, tag: latest, pullPolicy: Never}
kvm: {enabled: false}
config:
  pool: {min_ready: 1, max_ready: 1}
  worker: {vm_disk_mib: 256}
api:
  replicas: 1
  resources: &small {requests: {cpu: 10m, memory: 64Mi}}
dispatcher: {replicas: 1, resources: *small}
gateway: {resources: *small}
worker:
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 64Mi, ephemeral-storage: null}
    limits: {memory: 3Gi}
nats:
  bundled: &server {image: "localhost/servers:1", resources: *small, storage: {size: 2Gi}}
s3:
  bundled: *server
redis:
  bundled: {image: "localhost/servers:1", resources: *small}
