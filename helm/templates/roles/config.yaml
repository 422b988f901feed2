apiVersion: v1
kind: ConfigMap
metadata: {{- include "bulkhead.metadata" (list . "config") | nindent 2 }}
data:
  bulkhead.toml: | {{- include "bulkhead.config" . | trim | nindent 4 }}
