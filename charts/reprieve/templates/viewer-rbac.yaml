{{- if .Values.viewerRole.create }}
{{- $name := printf "%s-viewer" (include "reprieve.fullname" .) }}
# What the plugin reads outside a team's own namespace. It gives no right to any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
rules:
  {{- include "reprieve.viewerRules" . | nindent 2 }}
{{- include "reprieve.clusterRoleBinding" (list . $name .Values.viewerRole.subjects) }}
{{- end }}
