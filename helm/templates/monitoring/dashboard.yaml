{{- $values := .Values.monitoring.dashboard -}}
{{- if $values.enabled -}}
{{- $series := include "bulkhead.series" . -}}
{{- $dashboard := .Files.Get "files/dashboard.json" | replace `job=\"bulkhead\"` (replace `"` `\"` $series) | fromJson -}}
{{- $_ := set $dashboard "title" (printf "Bulkhead: %s/%s" .Release.Namespace .Release.Name) -}}
{{- $_ := set $dashboard "uid" (sha1sum $series) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "bulkhead.metadata" (list . "dashboard") | nindent 2 }}
  {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  {{ .Release.Namespace }}-{{ include "bulkhead.name" . }}.json: {{ toJson $dashboard | quote }}
{{- end }}
