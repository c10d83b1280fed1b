{{/* The metadata of both webhook configurations. */}}
{{- define "reprieve.configurationMetadata" -}}
name: {{ include "reprieve.fullname" . }}
labels:
  {{- include "reprieve.labels" . | nindent 2 }}
annotations:
  {{- /* `kubectl reprieve` finds the policy by this. */}}
  {{- $own := dict "reprieve/policy-configmap" (printf "%s/%s" .Release.Namespace (include "reprieve.policyConfigMap" .)) }}
  {{- /* AKS would rewrite namespaceSelector, which then conflicts with every upgrade. */}}
  {{- $_ := set $own "admissions.enforcer/disabled" "true" }}
  {{- if eq .Values.tls.mode "certManager" }}
  {{- $_ := set $own "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "reprieve.tlsSecret" .)) }}
  {{- end }}
  {{- mergeOverwrite $own .Values.webhook.annotations | toYaml | nindent 2 }}
{{- end -}}

{{/*
How a webhook is called. Takes (list ROOT PATH). Unless the user gives one, caBundle is left out
rather than empty, so that an upgrade or rollback keeps what was written there.
*/}}
{{- define "reprieve.call" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
timeoutSeconds: {{ int $root.Values.webhook.timeoutSeconds }}
clientConfig:
  service:
    name: {{ include "reprieve.fullname" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: {{ int $root.Values.service.port }}
    path: {{ index . 1 }}
  {{- if eq $root.Values.tls.mode "secret" }}
  {{- if $root.Values.tls.secret.caBundle }}
  caBundle: {{ b64enc $root.Values.tls.secret.caBundle }}
  {{- else if not $root.Values.webhook.annotations }}
  {{- fail "tls.mode=secret needs tls.secret.caBundle, or webhook.annotations that have it injected" }}
  {{- end }}
  {{- end }}
{{- end -}}

{{/*
Reprieve must never stand between the cluster and its own pods, or the system's: Kubernetes', GKE's
or OpenShift's. As JSON.
*/}}
{{- define "reprieve.excludedNamespaces" -}}
{{- $kubernetes := list "kube-system" "kube-node-lease" -}}
{{- $gke := list "gke-gmp-system" "gke-managed-cim" "gke-managed-system" "gke-managed-volumepopulator" "gmp-system" -}}
{{- $openshift := list "openshift" "openshift-infra" "openshift-node" -}}
{{- concat (list .Release.Namespace) $kubernetes $gke $openshift .Values.webhook.excludeNamespaces | uniq | toJson -}}
{{- end -}}

{{/* Takes (list ROOT NAMES). */}}
{{- define "reprieve.selectorWithout" -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ index . 1 | toJson }}
  {{- /* AKS's own namespaces, which its enforcer would have left out. */}}
  - key: kubernetes.azure.com/managedby
    operator: NotIn
    values: [aks]
  {{- /* Not DoesNotExist, as AKS's docs have it: many operators' namespaces have this label. */}}
  - key: control-plane
    operator: NotIn
    values: ["true"]
  {{- /* What OpenShift starts before it has admission. */}}
  - key: openshift.io/run-level
    operator: NotIn
    values: ["0", "1"]
  {{- with (index . 0).Values.webhook.namespaceExpressions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* It never selects kube-system, which has hooks of its own. */}}
{{- define "reprieve.namespaceSelector" -}}
namespaceSelector:
  {{- include "reprieve.selectorWithout" (list . (include "reprieve.excludedNamespaces" . | fromJsonArray)) | nindent 2 }}
{{- end -}}

{{/* The namespaces whose pods are sent by any hook, as a selector in JSON. */}}
{{- define "reprieve.sentNamespaces" -}}
{{- $excluded := include "reprieve.excludedNamespaces" . | fromJsonArray -}}
{{- if .Values.webhook.kubeSystem }}{{ $excluded = without $excluded "kube-system" }}{{ end -}}
{{- include "reprieve.selectorWithout" (list . $excluded) | fromYaml | toJson -}}
{{- end -}}

{{/*
CEL: an update changed what Reprieve reads of the pod or template at a path, such as ".?spec".
Every step is optional, since an error in a condition counts as a failed call.
*/}}
{{- define "reprieve.podChanged" -}}
object{{ . }}.?spec.?tolerations != oldObject{{ . }}.?spec.?tolerations ||
object{{ . }}.?spec.?nodeName != oldObject{{ . }}.?spec.?nodeName ||
['reprieve/evict', 'reprieve/evict-after', 'reprieve/replace-after', 'reprieve/state', 'descheduler.alpha.kubernetes.io/evict'].exists(key,
  object{{ . }}.?metadata.?annotations[?key] != oldObject{{ . }}.?metadata.?annotations[?key])
{{- end -}}

{{/*
CEL: an update added a label or an annotation at a path that was perhaps meant for Reprieve. The
limit on their number keeps the cost of the expression within the API server's.
*/}}
{{- define "reprieve.strayKeyAdded" -}}
{{- $path := . -}}
{{- range $i, $map := list "labels" "annotations" -}}
{{- $new := printf "object%s.?metadata.?%s.orValue({})" $path $map -}}
{{- if $i }} ||{{ "\n" }}{{ end -}}
size({{ $new }}) < 500 && {{ $new }}.exists(key,
  key.matches('(?i)^(eviction.)?re[pir]{2}[a-z.]*.(ev|repl)') && !(key in oldObject{{ $path }}.?metadata.?{{ $map }}.orValue({})))
{{- end -}}
{{- end -}}

{{/* How a hook on pods is called, and for which requests. Takes (list ROOT HOOK OPERATION...). */}}
{{- define "reprieve.podCall" -}}
{{- $hook := index . 1 -}}
{{- $operations := slice . 2 -}}
{{ include "reprieve.call" (list (index . 0) (printf "/%s" $hook)) }}
{{- if eq $hook "mutate" }}
reinvocationPolicy: IfNeeded
{{- end }}
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: {{ toJson $operations }}
    scope: Namespaced
{{- if has "UPDATE" $operations }}
matchConditions:
  - name: new-or-tolerations-changed
    expression: |-
      request.operation == 'CREATE' ||
      {{- include "reprieve.podChanged" "" | nindent 6 }}
  {{- if eq $hook "validate" }}
  {{- /* It is never denied, and the mutating hook gives its warnings. */}}
  - name: not-a-controllers-new-pod
    expression: |-
      request.operation != 'CREATE' ||
      !object.?metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
  {{- end }}
{{- end }}
{{- end -}}

{{/* A hook on pods, as an item of `webhooks`. Takes (list NAME ROOT HOOK OPERATION...). */}}
{{- define "reprieve.podHook" -}}
{{- $root := index . 1 -}}
- name: {{ first . }}.{{ index . 2 }}.reprieve
  failurePolicy: {{ $root.Values.webhook.failurePolicy }}
  {{- include "reprieve.namespaceSelector" $root | nindent 2 }}
  {{- include "reprieve.podCall" (rest .) | nindent 2 }}
{{- end -}}

{{/* The same for kube-system. Takes (list ROOT HOOK). */}}
{{- define "reprieve.kubeSystemHook" -}}
- name: kube-system.{{ index . 1 }}.reprieve
  {{- /* Reprieve's own pods may need the network and DNS that start there. */}}
  failurePolicy: Ignore
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: kube-system
  {{- include "reprieve.podCall" (concat . (list "CREATE" "UPDATE")) | nindent 2 }}
{{- end -}}
