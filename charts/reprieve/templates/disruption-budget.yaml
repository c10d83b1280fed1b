{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "reprieve.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # Replicas that cannot start must not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "reprieve.selectorLabels" . | nindent 6 }}
{{- end }}
