{{- if .Values.operatorRole.create }}
{{- $name := printf "%s-operator" (include "reprieve.fullname" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
rules:
  # `reprieve` is the right to pass the policy's min and max.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, reprieve]
  - apiGroups: [""]
    resources: [nodes, namespaces]
    verbs: [get, list, watch]
  # For the concerns that `schedule` shows.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # `status` checks that a pod's DaemonSet exists, since such a pod is under no bounds.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list]
  # An Event is the only proof that a timer was cancelled. Each change leaves one too.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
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
  {{- if (include "reprieve.guard" . | fromYaml).enabled }}
  - apiGroups: [eviction.reprieve]
    resources: [pauses]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [eviction.reprieve]
    resources: [pauses/status]
    verbs: [patch]
  - apiGroups: [eviction.reprieve]
    resources: [outages]
    verbs: [get, list, watch]
  # `pause KIND/NAME` reads the workload's selector.
  - apiGroups: [apps, batch]
    resources: [deployments, statefulsets, replicasets, daemonsets, jobs]
    verbs: [get]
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
{{- with .Values.operatorRole.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
