{{- $name := include "reprieve.fullname" . }}
{{- $guard := .Values.guard }}
{{- $selfManaged := eq .Values.tls.mode "selfManaged" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "reprieve.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "reprieve.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "reprieve.policyConfigMap" . | quote }}]
    verbs: [get, list, watch]
  {{- if $selfManaged }}
  # A name limits `create` because the server creates by server-side apply.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "reprieve.tlsSecret" . }}]
    verbs: [get, list, watch, patch, create]
  {{- end }}
  {{- if include "reprieve.hasLeader" . }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, patch, create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
rules:
  # Labels, for rules with a namespaceSelector.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # Taints, to know whether a pod's timer is running.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # Whether a user may pass the policy's bounds.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- if $selfManaged }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if include "reprieve.hasLeader" . }}
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  # A new controller manager starts every timer again, and a dead one takes no taint off.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
  # To retime a pod, or have Kubernetes look at it again.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, patch, reprieve]
  # An Event is the only proof that a timer was cancelled.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  {{- end }}
  {{- if or (include "reprieve.hasLeader" .) .Values.webhook.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
  {{- if $guard.enabled }}
  # To note a refused eviction in the pod's conditions, and to evict as the controller does.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # For rules that respect disruption budgets.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To tell whether a pod may have a spare.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [get]
  {{- include "reprieve.neighbourRules" . | nindent 2 }}
  # Some clusters ask for this of whoever changes a pod's owner.
  - apiGroups: [apps]
    resources: [deployments/finalizers, replicasets/finalizers]
    verbs: [update]
  - apiGroups: [eviction.reprieve]
    resources: [pauses]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [eviction.reprieve]
    resources: [pauses/status]
    verbs: [patch]
  - apiGroups: [eviction.reprieve]
    resources: [outages]
    verbs: [list, create, patch, delete]
  {{- if $guard.fencing }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  # A fence stays until the node's volumes are detached.
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  {{- end }}
---
# To see which nodes are silent. No other is fenced, or has a pod removed by force.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-nodes
  namespace: kube-node-lease
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-nodes
  namespace: kube-node-lease
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-nodes}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
  {{- end }}
{{- range $kind := list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "reprieve.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
