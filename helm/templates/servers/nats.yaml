{{- /* (root, port, user): each bundled server's URL, with commas. Kubernetes fills in the password. */ -}}
{{- define "bulkhead.natsUrls" -}}
{{- $service := printf "%s-nats" (include "bulkhead.name" (first .)) -}}
{{- range $i := until (int (first .).Values.nats.replicas) -}}
{{- if $i }},{{ end }}nats://{{ index $ 2 }}:$(NATS_PASSWORD)@{{ $service }}-{{ $i }}.{{ $service }}:{{ index $ 1 }}
{{- end -}}
{{- end -}}

{{- /* The rest is for the file system, and for what JetStream does not count, such as its Raft logs. */ -}}
{{- define "bulkhead.natsStorageMib" -}}
{{ div (mul (include "bulkhead.mib" .Values.nats.bundled.storage.size) 4) 5 }}
{{- end -}}

{{- define "bulkhead.natsConfig" -}}
include ../issuer/issuer.conf
server_name: $POD_NAME
port: 4222
http_port: 8222
jetstream {
  store_dir: /data
  # Left out, it would be a share of what is free at each start, and so shrink as the disk fills.
  max_file_store: {{ include "bulkhead.natsStorageMib" . }}MB
  {{- if .Values.nats.bundled.sync }}
  sync_interval: always
  {{- end }}
}
authorization {
  users: [
    { user: bulkhead, password: $NATS_PASSWORD }
    # For programs that submit jobs and read results.
    { user: client, password: $NATS_CLIENT_PASSWORD, permissions: {
      publish: ["bulkhead.jobs.*", "$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST",
                "$JS.API.STREAM.INFO.*"]
      subscribe: ["bulkhead.>", "_INBOX.>"]
    } }
  ]
  # An api admits those who have a key.
  auth_callout { issuer: $ISSUER, account: "$SYS", auth_users: [bulkhead, client, system] }
}
accounts { $SYS { users: [{ user: system, password: $NATS_PASSWORD }] } }
{{- if gt (int .Values.nats.replicas) 1 }}
cluster {
  name: bulkhead
  port: 6222
  # Clients have every server's name, which outlasts a pod's address.
  no_advertise: true
  authorization { user: bulkhead, password: $NATS_PASSWORD }
  routes: $NATS_ROUTES
}
{{- end }}
{{- end -}}

{{- if not .Values.nats.external.secret -}}
{{- $nats := list . "nats" -}}
{{- $name := printf "%s-nats" (include "bulkhead.name" .) -}}
{{- $values := .Values.nats.bundled -}}
{{- $credentials := include "bulkhead.credentialsSecret" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "bulkhead.metadata" $nats | nindent 2 }}
data:
  nats.conf: | {{- include "bulkhead.natsConfig" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "bulkhead.metadata" $nats | nindent 2 }}
spec:
  clusterIP: None
  # The servers become ready by finding each other.
  publishNotReadyAddresses: true
  selector: {{- include "bulkhead.selector" $nats | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "bulkhead.metadata" $nats | nindent 2 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "bulkhead.selector" $nats | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bulkhead.selector" $nats | nindent 8 }}
      annotations:
        checksum/config: {{ include "bulkhead.natsConfig" . | sha256sum }}
    spec:
      {{- include "bulkhead.pod" (append $nats $values.scheduling) | nindent 6 }}
      initContainers:
        - name: issuer
          image: {{ include "bulkhead.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [sh, -ec, 'key=`bulkhead nats-issuer`; echo "ISSUER: $key" >/etc/issuer/issuer.conf']
          env:
            - {name: HOME, value: /}
            {{- include "bulkhead.secretVariable" (list "NATS_PASSWORD" $credentials "nats-password") | nindent 12 }}
            - {name: BULKHEAD_NATS__SYSTEM_URL, value: {{ include "bulkhead.natsUrls" (list . 4222 "system") | quote }}}
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: issuer, mountPath: /etc/issuer}
      containers:
        - name: nats
          image: {{ quote $values.image }}
          command: [nats-server, --config, /etc/nats/nats.conf]
          ports:
            - {name: client, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- include "bulkhead.secretVariable" (list "NATS_PASSWORD" $credentials "nats-password") | nindent 12 }}
            {{- include "bulkhead.secretVariable" (list "NATS_CLIENT_PASSWORD" $credentials "nats-client-password") | nindent 12 }}
            - name: NATS_ROUTES
              value: {{ include "bulkhead.natsUrls" (list . 6222 "bulkhead") | splitList "," | toJson | quote }}
          # The port opens once the streams have been read from disk.
          startupProbe:
            tcpSocket: {port: 4222}
            periodSeconds: 5
            failureThreshold: 360
          # It passes once every stream has caught up, so an update takes one copy away at a time.
          readinessProbe:
            httpGet: {path: /healthz, port: 8222}
            periodSeconds: 5
            timeoutSeconds: 5
          # It fails once JetStream or one of its streams has stopped itself, as they do on a full
          # disk, and hangs if a stream does. It does not need the other servers, so of the full
          # check, whose report wget would not print, only write errors count.
          livenessProbe:
            exec:
              command:
                - sh
                - -c
                - >-
                  wget -q -O/dev/null 'http://127.0.0.1:8222/healthz?js-enabled-only=true'
                  http://127.0.0.1:8222/jsz &&
                  ! printf 'GET /healthz?details=true HTTP/1.0\r\n\r\n' | nc 127.0.0.1 8222 |
                  grep -q 'write error'
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 4
          resources: {{ toJson $values.resources }}
          securityContext: {{- include "bulkhead.confined" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: issuer, mountPath: /etc/issuer, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: issuer, emptyDir: {}}
        - name: config
          configMap: {name: {{ $name }}}
  volumeClaimTemplates: {{- include "bulkhead.claim" $values.storage | nindent 4 }}
{{- end }}
