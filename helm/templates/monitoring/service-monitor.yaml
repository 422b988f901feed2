{{- $values := .Values.monitoring.serviceMonitor -}}
{{- if $values.enabled -}}
{{- $monitor := list . "monitor" -}}
apiVersion: v1
kind: Service
metadata: {{- include "bulkhead.metadata" $monitor | nindent 2 }}
spec:
  clusterIP: None
  # Only the roles have ports of these names.
  selector: {{- include "bulkhead.releaseLabels" . | nindent 4 }}
  ports:
    - {name: monitor, port: 9090, targetPort: monitor}
    - {name: gateway-monitor, port: 9091, targetPort: gateway-monitor}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "bulkhead.metadata" $monitor | nindent 2 }}
  {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "bulkhead.selector" $monitor | nindent 6 }}
  endpoints:
    - {port: monitor, interval: 15s}
    - {port: gateway-monitor, interval: 15s}
{{- end }}
