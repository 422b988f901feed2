{{- $components := list "api" "dispatcher" "worker" -}}
{{- if not .Values.nats.external.secret }}{{ $components = append $components "nats" }}{{ end -}}
{{- range $components }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "bulkhead.metadata" (list $ .) | nindent 2 }}
spec:
  # A percentage is rounded up, so it is at least one.
  maxUnavailable: {{ ternary "10%" "1" (eq . "worker") }}
  # A worker that is not ready may hold frozen sandboxes, and a NATS server a part of a quorum.
  unhealthyPodEvictionPolicy: {{ ternary "IfHealthyBudget" "AlwaysAllow" (has . (list "worker" "nats")) }}
  selector:
    matchLabels: {{- include "bulkhead.selector" (list $ .) | nindent 6 }}
{{- end }}
