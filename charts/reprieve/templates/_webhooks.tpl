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
sideEffects: None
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

{{/* Reprieve must never stand between the cluster and its own pods, or the system's. */}}
{{- define "reprieve.namespaceSelector" -}}
{{- $excluded := concat (list .Release.Namespace "kube-system" "kube-node-lease") .Values.webhook.excludeNamespaces -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ uniq $excluded | toJson }}
    {{- /* AKS's own namespaces, which its enforcer would have left out. */}}
    - key: kubernetes.azure.com/managedby
      operator: NotIn
      values: [aks]
    {{- with .Values.webhook.namespaceExpressions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{/*
CEL: an update changed what Reprieve reads of the pod or template at a path, such as ".?spec".
Every step is optional, since an error in a condition counts as a failed call.
*/}}
{{- define "reprieve.podChanged" -}}
object{{ . }}.?spec.?tolerations != oldObject{{ . }}.?spec.?tolerations ||
object{{ . }}.?spec.?nodeName != oldObject{{ . }}.?spec.?nodeName ||
['reprieve/evict', 'reprieve/evict-after', 'reprieve/state', 'descheduler.alpha.kubernetes.io/evict'].exists(key,
  object{{ . }}.?metadata.?annotations[?key] != oldObject{{ . }}.?metadata.?annotations[?key])
{{- end -}}

{{/* Which pod requests are sent. */}}
{{- define "reprieve.podRequests" -}}
{{ include "reprieve.namespaceSelector" . }}
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE, UPDATE]
    scope: Namespaced
matchConditions:
  - name: new-or-tolerations-changed
    expression: |-
      request.operation == 'CREATE' ||
      {{- include "reprieve.podChanged" "" | nindent 6 }}
{{- end -}}
