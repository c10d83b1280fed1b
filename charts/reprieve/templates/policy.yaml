{{- if gt (len (compact (list .Values.policy .Values.policyText .Values.existingPolicyConfigMap))) 1 }}
{{- fail "set only one of policy, policyText and existingPolicyConfigMap" }}
{{- end }}
{{- include "reprieve.refuseNamesThatAreNotText" (list "policy" .Values.policy false) }}
{{- include "reprieve.refuseMissingParts" . }}
{{- include "reprieve.refuseUnsentNamespaces" . }}
{{- if not .Values.existingPolicyConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "reprieve.policyConfigMap" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
  {{- if include "reprieve.hasLeader" . }}
  # Replicas from before a part was turned on then admit a policy that needs it.
  annotations:
    {{- if .Values.reconcile.enabled }}
    reprieve/reconcile: "true"
    {{- end }}
    {{- if .Values.guard.enabled }}
    reprieve/guard: "true"
    {{- if .Values.guard.fencing }}
    reprieve/fencing: "true"
    {{- end }}
    {{- end }}
  {{- end }}
data:
  {{- toYaml (dict "policy.yaml" (include "reprieve.policyText" .)) | nindent 2 }}
{{ end }}
