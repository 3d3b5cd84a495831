{{/* Short enough for a pod's ordinal and a Service's suffix. */}}
{{- define "millrace.name" -}}
{{- ternary .Release.Name (printf "%s-millrace" .Release.Name) (contains "millrace" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "millrace.selector" -}}
app.kubernetes.io/name: millrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "millrace.labels" -}}
{{ include "millrace.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* What follows a pod's name in its host name, which outlasts its IP. */}}
{{- define "millrace.domain" -}}
{{ include "millrace.name" . }}-nodes.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "millrace.founders" -}}
{{- $hosts := list -}}
{{- range until (int .Values.founders) -}}
{{- $hosts = append $hosts (printf "%s-%d.%s" (include "millrace.name" $) . (include "millrace.domain" $)) -}}
{{- end -}}
{{ join "," $hosts }}
{{- end -}}

{{- define "millrace.scheme" -}}
{{ if and .Values.tls.secretName .Values.tls.inside }}https{{ else }}http{{ end }}
{{- end -}}

{{- define "millrace.check" -}}
{{- if or (lt (int .Values.founders) 1) (lt (int .Values.replicas) (int .Values.founders)) -}}
{{- fail "founders must be from 1 to replicas, since the first start waits for every founder" -}}
{{- end -}}
{{- if and .Values.outside.enabled (not .Values.tls.secretName) -}}
{{- fail "outside.enabled needs tls.secretName, or passwords and messages could be read on the way" -}}
{{- end -}}
{{- end -}}
