# The defaults, small enough to run on one machine without KVM.
kvm: {enabled: false}
config: {pool: {min_ready: 1}}
api: {replicas: 1}
dispatcher: {replicas: 1}
worker: {replicas: 1}
