{{- /*
Once the guard or all of Reprieve has gone, a Job frees what it would have left behind. It has a
token of its own for that long. `lookup` finds nothing under `helm template`, where the Job would
run at once.
*/}}
{{- if and (include "reprieve.isConfined" .) (lookup "v1" "Namespace" "" "kube-system") }}
{{- $removals := dict "all" "post-delete" }}
{{- if not .Values.guard.enabled }}
{{- /* A rollback runs the hooks of the revision that it returns to. */}}
{{- $hadGuard := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "pauses.eviction.reprieve" }}
{{- $_ := set $removals "guard" (ternary "post-rollback" "post-rollback,post-upgrade" (empty $hadGuard)) }}
{{- end }}
{{- $name := printf "%s-leave" (include "reprieve.fullname" .) }}
{{- $annotations := include "reprieve.besideJob" (values $removals | sortAlpha | join ",") }}
{{- range $removed, $hook := $removals }}
{{- $run := dict "args" (list "sync" "-A" "--yes" (print "--removed=" $removed)) }}
---
{{ include "reprieve.job" (dict "root" $ "name" (print $name "-" $removed) "hook" $hook "run" $run "account" $name) }}
{{- end }}
{{- range $kind := list "ServiceAccount" "ClusterRole" "ClusterRoleBinding" }}
---
apiVersion: {{ ternary "v1" "rbac.authorization.k8s.io/v1" (eq $kind "ServiceAccount") }}
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" $ | nindent 4 }}
  annotations:
    {{- $annotations | nindent 4 }}
{{- if eq $kind "ServiceAccount" }}
  namespace: {{ $.Release.Namespace | quote }}
{{- else if eq $kind "ClusterRoleBinding" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- else }}
rules:
  {{- include "reprieve.viewerRules" $ | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, validatingadmissionpolicybindings]
    verbs: [list]
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
  - {apiGroups: [apps], resources: [replicasets/finalizers], verbs: [update]}
{{- end }}
{{- end }}
{{- /* The weight puts the policies before the rights that they confine. */}}
{{- $confined := dict "root" . "account" $name "annotations" (print $annotations "\nhelm.sh/hook-weight: '-1'") "deletes" true }}
{{ include "reprieve.confinePods" $confined }}
{{ include "reprieve.confineNodes" $confined }}
{{- end }}
