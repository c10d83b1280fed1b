{{/* What every command reads of the cluster. The viewers' and the operators' roles both have it. */}}
{{- define "reprieve.viewerRules" -}}
- apiGroups: [""]
  resources: [nodes, namespaces]
  verbs: [get, list, watch]
# A new controller manager starts every timer again.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kube-controller-manager]
  verbs: [get]
# To find and read the policy in force.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ include "reprieve.policyConfigMap" . | quote }}]
  verbs: [get]
{{- if .Values.guard.enabled }}
- apiGroups: [eviction.reprieve]
  resources: [pauses, outages]
  verbs: [get, list, watch]
# To tell whether a pause will hold, and whether a leader is there to take over after it.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, validatingadmissionpolicybindings]
  verbs: [list]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [node-controller]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "reprieve.fullname" . }}]
  verbs: [get]
{{- end }}
{{- end -}}

{{/* What selects a pod, and the claims that it mounts. */}}
{{- define "reprieve.neighbourRules" -}}
- apiGroups: [""]
  resources: [services, persistentvolumeclaims]
  verbs: [list]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
{{- end -}}

{{/* Takes the root, the name of a ClusterRole, and its subjects. Nothing if there are none. */}}
{{- define "reprieve.clusterRoleBinding" -}}
{{- $root := index . 0 }}
{{- $name := index . 1 }}
{{- with index . 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" $root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}
