{{/* It always has "loopscope" in it, because LoopscopeAgentDown knows the job by the PodMonitor's name. */}}
{{- define "loopscope.name" -}}
{{ contains "loopscope" .Release.Name | ternary .Release.Name (print .Release.Name "-loopscope") }}
{{- end }}

{{- define "loopscope.labels" -}}
{{- $release := required "set prometheusRelease to the name of kube-prometheus-stack's Helm release" .Values.prometheusRelease -}}
{{- $own := dict "release" $release "app.kubernetes.io/name" .Chart.Name "app.kubernetes.io/instance" .Release.Name -}}
{{ merge (dict) .Values.labels $own | toYaml }}
{{- end }}

{{/* Takes a value's name, the value, and what it is the address of. Prometheus would read braces as a template. */}}
{{- define "loopscope.url" -}}
{{- $url := required (printf "set %s to the address of %s" .name .of) .value -}}
{{- if and $url (not (regexMatch `^https?://[^/\s?#{}][^\s?#{}]*$` $url)) -}}
{{- fail (printf "%s must be a whole http:// or https:// URL with no query or anchor, not %q" .name $url) -}}
{{- end -}}
{{ $url }}
{{- end }}

{{/* The files are links into dashboards/, and a checkout without symbolic links has only their targets' names. */}}
{{- define "loopscope.file" -}}
{{- $text := .files.Get (print "files/" .name) -}}
{{- if or (not $text) (hasPrefix "../" $text) -}}
{{- fail (printf "files/%s must be a symbolic link into the repository's dashboards folder" .name) -}}
{{- end -}}
{{ $text }}
{{- end }}
