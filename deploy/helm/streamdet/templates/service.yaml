apiVersion: v1
kind: Service
metadata:
  name: {{ include "streamdet.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "streamdet.labels" (list . dict) | nindent 4 }}
spec:
  clusterIP: None
  # A worker that is restoring is not ready, and is still worth scraping.
  publishNotReadyAddresses: true
  selector: {{- include "streamdet.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 9464
      targetPort: metrics
