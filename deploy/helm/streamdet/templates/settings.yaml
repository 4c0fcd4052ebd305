{{- include "streamdet.refuseSecrets" .Values.settings -}}
{{- if not (dig "metrics" "enabled" true .Values.settings) -}}
{{- fail "the probes need the metrics server, so leave settings.metrics.enabled on" -}}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "streamdet.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . dict) | nindent 4 }}
data:
  # As JSON, which is YAML too, large whole numbers never turn into 1e+06.
  settings.yaml: |
    {{- toPrettyJson .Values.settings | nindent 4 }}
