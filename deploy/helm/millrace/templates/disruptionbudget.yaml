apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "millrace.name" . }}
  labels: {{- include "millrace.labels" . | nindent 4 }}
spec:
  # Any two nodes may be two of a ledger's three replicas.
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "millrace.selector" . | nindent 6 }}
