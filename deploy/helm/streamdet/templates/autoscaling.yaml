{{- if .Values.autoscaling.enabled -}}
{{- if or (lt (int .Values.replicas) 1) (gt (int .Values.replicas) (int .Values.autoscaling.maxReplicas)) -}}
{{- fail "workers report the lag, so set replicas between 1 and autoscaling.maxReplicas" -}}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "streamdet.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . dict) | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: StatefulSet
    name: {{ include "streamdet.name" . }}
  minReplicaCount: {{ int .Values.replicas }}
  maxReplicaCount: {{ int .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      # Each change moves partitions, and restoring them adds lag for a while.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 120
        scaleDown:
          stabilizationWindowSeconds: 900
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "set autoscaling.prometheusUrl" .Values.autoscaling.prometheusUrl | quote }}
        threshold: {{ int .Values.autoscaling.lagPerWorker | quote }}
        query: >-
          sum(streamdet_lag_records and on (job, instance)
          streamdet_job_info{namespace="{{ .Release.Namespace }}", name="{{ include "streamdet.job" . }}"})
{{- end }}
