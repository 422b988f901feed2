{{- /* (root, component...): their pods, as a list of peers in JSON. */ -}}
{{- define "bulkhead.peers" -}}
{{- $peers := list -}}
{{- range rest . -}}
{{- $labels := include "bulkhead.selector" (list (first $) .) | fromYaml -}}
{{- $peers = append $peers (dict "podSelector" (dict "matchLabels" $labels)) -}}
{{- end -}}
{{- toJson $peers -}}
{{- end -}}

{{- /* (root, component): a policy that denies everything. Rules follow it. */ -}}
{{- define "bulkhead.policy" -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "bulkhead.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "bulkhead.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end -}}

{{- /* To any address, since a node's own DNS cache is no pod. */ -}}
{{- define "bulkhead.dnsRule" -}}
- ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
{{- end -}}

{{- if .Values.networkPolicy.enabled -}}
{{- $values := .Values.networkPolicy -}}
{{- $roles := include "bulkhead.peers" (list . "api" "dispatcher" "worker") -}}
{{- $serverPorts := dict "nats" 4222 "redis" 6379 "s3" 8333 -}}

{{- /* Kubernetes reads a rule without peers as one for all, so each list is tested first. */ -}}
{{- range $role := list "api" "dispatcher" "worker" }}
---
{{ include "bulkhead.policy" (list $ $role) }}
  ingress:
    {{- with $values.scrapers }}
    - {from: {{ toJson . }}, ports: [{port: 9090}, {port: 9091}]}
    {{- end }}
    {{- if and (eq $role "api") $values.apiClients }}
    - {from: {{ toJson $values.apiClients }}, ports: [{port: 7420}]}
    {{- else if eq $role "worker" }}
    - {from: {{ include "bulkhead.peers" (list $ "api" "dispatcher") }}, ports: [{port: 7421}]}
    {{- end }}
  egress:
    {{- include "bulkhead.dnsRule" $ | nindent 4 }}
    {{- range $server, $port := $serverPorts }}
    {{- if include "bulkhead.bundles" (list $ $server) }}
    - {to: {{ include "bulkhead.peers" (list $ $server) }}, ports: [{port: {{ $port }}}]}
    {{- end }}
    {{- end }}
    {{- if and $values.externalServers (or $.Values.nats.external.secret $.Values.redis.external.secret (not (include "bulkhead.bundles" (list $ "s3")))) }}
    - {to: {{ toJson $values.externalServers }}}
    {{- end }}
    {{- if $.Values.s3.external.iamRole.enabled }}
    # Pod Identity's agent, and the node's metadata. A gateway opens neither to a guest.
    - to: [{ipBlock: {cidr: 169.254.170.23/32}}, {ipBlock: {cidr: 169.254.169.254/32}}]
      ports: [{port: 80}]
    {{- end }}
    {{- if has $role (list "api" "dispatcher") }}
    - {to: {{ include "bulkhead.peers" (list $ "worker") }}, ports: [{port: 7421}]}
    {{- else if and (eq $role "worker") $values.origins }}
    - {to: {{ toJson $values.origins }}}
    {{- end }}
{{- end }}

{{- range $server, $port := $serverPorts }}
{{- if include "bulkhead.bundles" (list $ $server) }}
---
{{ include "bulkhead.policy" (list $ $server) }}
  ingress:
    - {from: {{ $roles }}, ports: [{port: {{ $port }}}]}
  {{- if eq $server "nats" }}
    {{- with $values.natsClients }}
    - {from: {{ toJson . }}, ports: [{port: 4222}]}
    {{- end }}
    - {from: {{ include "bulkhead.peers" (list $ "nats") }}, ports: [{port: 6222}]}
  egress:
    {{- include "bulkhead.dnsRule" $ | nindent 4 }}
    - {to: {{ include "bulkhead.peers" (list $ "nats") }}, ports: [{port: 6222}]}
  {{- end }}
{{- end }}
{{- end }}

{{- if and .Values.kvm.devicePlugin.enabled (include "bulkhead.asksForKvm" .) }}
---
{{ include "bulkhead.policy" (list . "kvm") }}
{{- end }}
{{- end }}
