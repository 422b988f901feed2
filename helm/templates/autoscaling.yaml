{{- if .Values.autoscaling.enabled -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "bulkhead.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "bulkhead.name" . }}-worker}
  minReplicaCount: {{ .Values.autoscaling.minWorkers }}
  maxReplicaCount: {{ .Values.autoscaling.maxWorkers }}
  {{- if gt (int .Values.autoscaling.minWorkers) (int .Values.autoscaling.maxWorkers) }}
  {{- fail "autoscaling.minWorkers is above autoscaling.maxWorkers" }}
  {{- end }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each worker that goes has to move its sandboxes.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Percent, value: 10, periodSeconds: 60}
            - {type: Pods, value: 1, periodSeconds: 60}
  triggers:
    - type: prometheus
      # One replica for each unit of the metric, which every dispatcher reports alike.
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote .Values.autoscaling.prometheusUrl }}
        query: max(bulkhead_workers_wanted{ {{- include "bulkhead.series" . -}} })
        threshold: "1"
        # No reading is not a reading of zero.
        ignoreNullValues: "false"
{{- end }}
