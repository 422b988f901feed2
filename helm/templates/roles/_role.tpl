{{/* (root, role): a pod's metadata. A change of the config replaces the pod. */}}
{{- define "bulkhead.rolePodMetadata" -}}
labels: {{- include "bulkhead.selector" . | nindent 2 }}
annotations:
  checksum/config: {{ include "bulkhead.config" (first .) | sha256sum }}
{{- end -}}

{{/* (root, role, monitor port): what runs, and how it is probed. */}}
{{- define "bulkhead.roleContainer" -}}
{{- $root := index . 0 }}{{ $role := index . 1 }}{{ $port := index . 2 -}}
name: {{ $role }}
image: {{ include "bulkhead.image" $root | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [bulkhead]
args: [{{ $role }}, --config, /etc/bulkhead/config/bulkhead.toml]
terminationMessagePolicy: FallbackToLogsOnError
# It asks nothing of the servers: a worker that waits for NATS holds its sandboxes frozen.
livenessProbe:
  httpGet: {path: /healthz, port: {{ $port }}}
  timeoutSeconds: 5
  failureThreshold: 6
# With storage full, users must still be able to read and delete, and a rollout to go on.
readinessProbe:
  httpGet: {path: "/readyz?exclude=storage", port: {{ $port }}}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end -}}

{{/* (root, monitor port): the variables of every role. */}}
{{- define "bulkhead.roleVariables" -}}
{{- $root := first . -}}
{{- $name := include "bulkhead.name" $root -}}
{{- $credentials := include "bulkhead.credentialsSecret" $root -}}
- {name: BULKHEAD_MONITOR__LISTEN, value: "0.0.0.0:{{ index . 1 }}"}
{{- with $root.Values.nats.external.secret }}
{{ include "bulkhead.secretVariable" (list "BULKHEAD_NATS__URL" . "url") }}
{{- else }}
{{ include "bulkhead.secretVariable" (list "NATS_PASSWORD" $credentials "nats-password") }}
- name: BULKHEAD_NATS__URL
  value: {{ include "bulkhead.natsUrls" (list $root 4222 "bulkhead") | quote }}
{{- end }}
{{- with $root.Values.redis.external.secret }}
{{ include "bulkhead.secretVariable" (list "BULKHEAD_REDIS__URL" . "url") }}
{{- else }}
{{ include "bulkhead.secretVariable" (list "REDIS_PASSWORD" $credentials "redis-password") }}
- name: BULKHEAD_REDIS__URL
  value: redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379
{{- end }}
{{- with $root.Values.existingSecrets.settings }}
{{ include "bulkhead.optionalVariable" (list "BULKHEAD_TRACING__HEADERS" . "tracing-headers") }}
{{- end }}
{{- if not $root.Values.s3.external.iamRole.enabled }}
{{- $secret := $root.Values.s3.external.secret | default $credentials }}
{{- $prefix := ternary "s3-" "" (empty $root.Values.s3.external.secret) }}
{{ include "bulkhead.secretVariable" (list "BULKHEAD_S3__ACCESS_KEY" $secret (print $prefix "access-key")) }}
{{ include "bulkhead.secretVariable" (list "BULKHEAD_S3__SECRET_KEY" $secret (print $prefix "secret-key")) }}
{{- end }}
{{- end -}}

{{/* (root, role). A worker and its gateway share a pod, but not their folders. */}}
{{- define "bulkhead.roleMounts" -}}
- {name: config, mountPath: /etc/bulkhead/config, readOnly: true}
- {name: {{ index . 1 }}-state, mountPath: /var/lib/bulkhead}
- {name: {{ index . 1 }}-tmp, mountPath: /tmp}
{{- if ne (index . 1) "gateway" }}
- {name: storage-key, mountPath: /etc/bulkhead/storage-key, readOnly: true}
{{- if (first .).Values.existingSecrets.tenantKeys }}
- {name: tenant-keys, mountPath: /etc/bulkhead/tenant-keys, readOnly: true}
{{- end }}
{{- end }}
{{- range $server := list "nats" "redis" "s3" }}
{{- if (index (first $).Values $server).external.files }}
- {name: {{ $server }}, mountPath: /etc/bulkhead/{{ $server }}, readOnly: true}
{{- end }}
{{- end }}
{{- end -}}

{{/* (root, role...) */}}
{{- define "bulkhead.roleVolumes" -}}
{{- $root := first . -}}
- name: config
  configMap: {name: {{ include "bulkhead.name" $root }}-config}
- name: storage-key
  secret: {secretName: {{ include "bulkhead.storageKeySecret" $root | quote }}, defaultMode: 0440}
{{- with $root.Values.existingSecrets.tenantKeys }}
- name: tenant-keys
  secret: {secretName: {{ quote . }}, defaultMode: 0440}
{{- end }}
{{- range rest . }}
- {name: {{ . }}-state, emptyDir: {}}
- {name: {{ . }}-tmp, emptyDir: {}}
{{- end }}
{{- range $server := list "nats" "redis" "s3" }}
{{- $external := (index $root.Values $server).external }}
{{- if $external.files }}
- name: {{ $server }}
  secret:
    secretName: {{ quote $external.secret }}
    defaultMode: 0440
    items:
      {{- range $external.files }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- end }}
{{- end }}
{{- end -}}
