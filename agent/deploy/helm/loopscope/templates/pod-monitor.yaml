apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "loopscope.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "loopscope.labels" . | nindent 4 }}
spec:
  namespaceSelector:
    {{- if .Values.namespaces }}
    matchNames: {{ toJson .Values.namespaces }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels: { loopscope: watched }
  podMetricsEndpoints:
    - { port: loopscope, interval: {{ .Values.scrapeInterval }} }
