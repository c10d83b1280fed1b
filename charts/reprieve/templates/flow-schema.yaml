{{- if .Values.guard.enabled }}
{{- $name := include "reprieve.fullname" . }}
{{- /*
By default all of a service account's requests share one queue with every other workload's. The Lease
and the gate's lookups must not wait there behind the leader's lists of pods.
*/}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "patch") "namespaces" (list .Release.Namespace "kube-system") }}
{{- $nodes := dict "apiGroups" (list "") "resources" (list "nodes") "verbs" (list "get") "clusterScope" true }}
{{- $records := dict "apiGroups" (list "eviction.reprieve") "resources" (list "pauses" "outages") "verbs" (list "list" "create") "clusterScope" true }}
{{- range $level, $rules := dict "leader-election" (list $leases) "workload-high" (list $nodes $records) }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-{{ splitList "-" $level | first }}
  labels:
    {{- include "reprieve.labels" $ | nindent 4 }}
spec:
  # Ahead of the built-in schema `service-accounts`, which has 9000.
  matchingPrecedence: 8000
  priorityLevelConfiguration: {name: {{ $level }}}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
      resourceRules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
{{- end }}
