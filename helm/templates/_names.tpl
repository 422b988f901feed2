{{/* Short enough for the longest suffix, and for what a StatefulSet adds to that. */}}
{{- define "bulkhead.name" -}}
{{- $name := ternary .Release.Name (printf "%s-bulkhead" .Release.Name) (contains "bulkhead" .Release.Name) -}}
{{- $name | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "bulkhead.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{- define "bulkhead.keysSecret" -}}
{{ .Values.existingSecrets.keys | default (printf "%s-keys" (include "bulkhead.name" .)) }}
{{- end -}}

{{- define "bulkhead.storageKeySecret" -}}
{{ .Values.existingSecrets.storageKey | default (printf "%s-storage-key" (include "bulkhead.name" .)) }}
{{- end -}}

{{- define "bulkhead.credentialsSecret" -}}
{{ .Values.existingSecrets.credentials | default (printf "%s-credentials" (include "bulkhead.name" .)) }}
{{- end -}}

{{/* (root, server): not empty if the chart runs that server itself. */}}
{{- define "bulkhead.bundles" -}}
{{- $external := (index (first .).Values (index . 1)).external -}}
{{- if not (or $external.secret (dig "iamRole" "enabled" false $external)) }}true{{ end -}}
{{- end -}}

{{/* The labels of this release's series in Prometheus. */}}
{{- define "bulkhead.series" -}}
namespace="{{ .Release.Namespace }}",job="{{ include "bulkhead.name" . }}-monitor"
{{- end -}}

{{- define "bulkhead.releaseLabels" -}}
app.kubernetes.io/name: bulkhead
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* (root, component) */}}
{{- define "bulkhead.selector" -}}
{{ include "bulkhead.releaseLabels" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end -}}

{{/* (root, component). It ends with the labels, so that more can follow. */}}
{{- define "bulkhead.metadata" -}}
{{- $root := first . -}}
name: {{ include "bulkhead.name" $root }}-{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "bulkhead.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end -}}
