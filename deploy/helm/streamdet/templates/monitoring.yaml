{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "streamdet.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "streamdet.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "streamdet.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- .Files.Get "monitoring/rules.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "streamdet.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . .Values.dashboard.labels) | nindent 4 }}
data:
  streamdet.json: |
    {{- .Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
