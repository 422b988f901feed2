{{/* (root, component, scheduling): what every pod's spec has. */}}
{{- define "bulkhead.pod" -}}
automountServiceAccountToken: {{ eq (index . 1) "secrets" }}
{{- if and (first .).Values.s3.external.iamRole.enabled (has (index . 1) (list "api" "dispatcher" "worker")) }}
serviceAccountName: {{ include "bulkhead.name" (first .) }}-roles
{{- end }}
# Their variables would begin with BULKHEAD_, like settings.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  {{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "bulkhead.selector" $ | nindent 8 }}
  {{- end }}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with index . 2 }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The security context of every container but the worker and the device plugin. */}}
{{- define "bulkhead.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}

{{/* (variable, secret, key) */}}
{{- define "bulkhead.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end -}}

{{/* The same, for a key that the Secret need not have. */}}
{{- define "bulkhead.optionalVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}, optional: true}
{{- end -}}

{{/* A size such as 20Gi, in MiB. */}}
{{- define "bulkhead.mib" -}}
{{ mul (regexFind "[0-9]+" .) (get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (regexFind "[MGT]i" .)) }}
{{- end -}}

{{/* Of a `storage` value: a StatefulSet's claim, named `data`. */}}
{{- define "bulkhead.claim" -}}
- metadata: {name: data}
  spec:
    accessModes: [ReadWriteOnce]
    resources:
      requests: {storage: {{ .size }}}
    {{- with .className }}
    storageClassName: {{ quote . }}
    {{- end }}
{{- end -}}
