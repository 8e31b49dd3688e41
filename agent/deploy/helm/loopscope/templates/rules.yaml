{{- $grafana := include "loopscope.url" (dict "name" "grafanaUrl" "value" .Values.grafanaUrl "of" "Grafana") | trimSuffix "/" }}
{{- $runbook := include "loopscope.url" (dict "name" "runbookUrl" "value" .Values.runbookUrl "of" "your copy of docs/runbook.md") }}
{{- $rules := include "loopscope.file" (dict "files" .Files "name" "rules.yml") | fromYaml }}
{{- with $rules.Error }}{{ fail (print "files/rules.yml: " .) }}{{ end }}
{{- range $rules.groups }}
  {{- range .rules }}
    {{- with $links := .annotations }}
      {{- with .runbook_url }}{{ $_ := set $links "runbook_url" (print $runbook (trimPrefix "docs/runbook.md" .)) }}{{ end }}
      {{- with .dashboard_url }}{{ $_ := set $links "dashboard_url" (print $grafana .) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "loopscope.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "loopscope.labels" . | nindent 4 }}
spec: {{- toYaml $rules | nindent 2 }}
