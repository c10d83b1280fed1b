{{- if .Values.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "reprieve.priorityClass" . | quote }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
value: {{ int .Values.priorityClass.value }}
description: Schedules Reprieve ahead of the pods that it admits.
{{- end }}
