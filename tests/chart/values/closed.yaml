# Everything that can be emptied, on nodes with no device plugin.
worker: {privilege: privileged}
nats: {replicas: 1, bundled: {storage: {className: fast}}}
networkPolicy: {apiClients: [], scrapers: [], externalServers: [], origins: []}
