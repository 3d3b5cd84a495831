{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "millrace.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      scheme: {{ include "millrace.scheme" . }}
      authorization:
        credentials:
          name: {{ required "podMonitor.enabled needs podMonitor.tokenSecretName" .Values.podMonitor.tokenSecretName | quote }}
          key: token
      {{- with .Values.podMonitor.tlsConfig }}
      tlsConfig: {{ toJson . }}
      {{- end }}
{{- end }}
