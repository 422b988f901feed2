{{- $values := .Values.monitoring.rules -}}
{{- if $values.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "bulkhead.metadata" (list . "rules") | nindent 2 }}
  {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/rules.yaml" | replace `job="bulkhead"` (include "bulkhead.series" .) | trim | nindent 2 }}
{{- end }}
