{{- if eq .Values.tls.mode "selfManaged" }}
# The server fills this. With no data here, an upgrade keeps the keys and GitOps sees no drift.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "reprieve.tlsSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
type: Opaque
{{- end }}
