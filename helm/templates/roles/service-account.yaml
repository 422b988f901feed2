{{- /* EKS gives its pods a token of their own for the role, so they need none for Kubernetes. */ -}}
{{- if .Values.s3.external.iamRole.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "bulkhead.metadata" (list . "roles") | nindent 2 }}
  annotations: {{ toJson .Values.s3.external.iamRole.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- end }}
