{{- range $name := list "fleet" "loop" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "loopscope.name" $ }}-{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) $.Values.dashboardLabels (include "loopscope.labels" $ | fromYaml) | toYaml | nindent 4 }}
data:
  {{- /* Grafana's sidecar writes every ConfigMap's keys into one folder, so a plain name could clash. */}}
  loopscope-{{ $name }}.json: |
    {{- include "loopscope.file" (dict "files" $.Files "name" (print $name ".json")) | trim | nindent 4 }}
{{- end }}
