{{/* A value as TOML. Helm's toToml would write every number as a float. */}}
{{- define "bulkhead.toml" -}}
{{- $parts := list -}}
{{- if kindIs "map" . -}}
  {{- range $key, $value := . -}}
    {{- $parts = append $parts (printf "%s = %s" (toJson $key) (include "bulkhead.toml" $value)) -}}
  {{- end -}}
  { {{- join ", " $parts -}} }
{{- else if kindIs "slice" . -}}
  {{- range . }}{{ $parts = append $parts (include "bulkhead.toml" .) }}{{ end -}}
  [{{ join ", " $parts }}]
{{- else -}}
  {{- toJson . -}}
{{- end -}}
{{- end -}}

{{/* (root, server): the keys that name the files of an external server's Secret. */}}
{{- define "bulkhead.serverFiles" -}}
{{- $server := index . 1 -}}
{{- $keys := dict "user.creds" "credentials_file" "ca.crt" "tls_ca" "tls.crt" "tls_certificate" "tls.key" "tls_key" -}}
{{- range (index (first .).Values $server).external.files }}
{{ get $keys . }}: /etc/bulkhead/{{ $server }}/{{ . }}
{{- end }}
{{- end -}}

{{/* The settings that follow from the chart's values, as YAML. */}}
{{- define "bulkhead.chartSettings" -}}
storage:
  # Below the volume, which is not the role's own and so cannot be closed to others.
  data_dir: /var/lib/bulkhead/data
  cache_dir: /var/lib/bulkhead/cache
  key: /etc/bulkhead/storage-key/storage.key
  tenant_keys: /etc/bulkhead/tenant-keys
nats:
  replicas: {{ .Values.nats.replicas }}
  {{- if include "bulkhead.bundles" (list . "nats") }}
  max_storage_mib: {{ include "bulkhead.natsStorageMib" . }}
  {{- end }}
  {{- include "bulkhead.serverFiles" (list . "nats") | indent 2 }}
redis:
  {{- include "bulkhead.serverFiles" (list . "redis") | indent 2 }}
s3:
  bucket: {{ quote .Values.s3.bucket }}
  {{- if include "bulkhead.bundles" (list . "s3") }}
  endpoint: http://{{ include "bulkhead.name" . }}-s3:8333
  {{- else }}
  {{- range $key, $value := pick .Values.s3.external "endpoint" "region" }}
  {{- if $value }}
  {{ $key }}: {{ quote $value }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- include "bulkhead.serverFiles" (list . "s3") | indent 2 }}
api:
  listen: 0.0.0.0:7420
  {{- if .Values.api.tlsSecret }}
  tls_certificate: /etc/bulkhead/api/tls.crt
  tls_key: /etc/bulkhead/api/tls.key
  {{- end }}
worker:
  listen: 0.0.0.0:7421
  accelerator: {{ ternary "kvm" "auto" .Values.kvm.enabled }}
  drain_timeout_ms: {{ mul .Values.worker.drainSeconds 1000 }}
  memory_mib: {{ div (mul (include "bulkhead.mib" .Values.worker.resources.limits.memory) 3) 4 }}
gateway:
  socket: /run/gateway/socket
  ca_certificate: /etc/bulkhead/keys/ca.crt
  ca_key: /etc/bulkhead/keys/ca.key
  sealing_public_key: /etc/bulkhead/keys/sealing.pub
  sealing_private_key: /etc/bulkhead/keys/sealing.key
{{- end -}}

{{- define "bulkhead.config" -}}
{{- $tables := mergeOverwrite (include "bulkhead.chartSettings" . | fromYaml) .Values.config -}}
{{- range $name, $table := $tables }}
{{- if $table }}
[{{ $name }}]
{{- range $key, $value := $table }}
{{ toJson $key }} = {{ include "bulkhead.toml" $value }}
{{- end }}
{{ end }}
{{- end }}
{{- end -}}
