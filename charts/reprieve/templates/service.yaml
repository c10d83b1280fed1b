apiVersion: v1
kind: Service
metadata:
  {{- include "reprieve.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "reprieve.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: {{ int .Values.service.port }}
      targetPort: webhook
    - name: metrics
      port: {{ int .Values.ports.metrics }}
      targetPort: metrics
