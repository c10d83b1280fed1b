{{/* Not empty if one replica leads, as it does for the reconciler and for the guard. */}}
{{- define "reprieve.hasLeader" -}}
{{- if or .Values.reconcile.enabled .Values.guard.enabled }}true{{ end -}}
{{- end -}}

{{/* Closed, unless the policy says to behave as if Reprieve were not there. */}}
{{- define "reprieve.gateFailurePolicy" -}}
{{- $policy := include "reprieve.policyText" . | fromYaml -}}
{{- $acts := ne (toString $policy.mode) "audit" -}}
{{- range include "reprieve.mapsIn" $policy.rules | fromJsonArray }}
{{- if has .mode (list "enforce" "warn") }}{{ $acts = true }}{{ end }}
{{- end }}
{{- .Values.guard.failurePolicy | default (ternary "Fail" "Ignore" $acts) -}}
{{- end -}}

{{- define "reprieve.podDeletes" -}}
- apiGroups: [""]
  apiVersions: [v1]
  resources: [pods]
  operations: [DELETE]
  scope: Namespaced
{{- end -}}

{{/* A refusal costs the controller five tries, so none is spent on a pod that is already going. */}}
{{- define "reprieve.taintEvictions" -}}
matchConditions:
  - name: by-the-eviction-controller
    expression: request.userInfo.username == 'system:serviceaccount:kube-system:node-controller'
  - name: not-yet-terminating
    expression: '!has(oldObject.metadata.deletionTimestamp)'
{{- end -}}

{{/* The schema of a LabelSelector. Takes its description. */}}
{{- define "reprieve.selectorSchema" -}}
description: {{ . }}
type: object
x-kubernetes-map-type: atomic
properties:
  matchLabels:
    type: object
    maxProperties: 64
    additionalProperties: {type: string, maxLength: 63}
  matchExpressions:
    type: array
    maxItems: 64
    items:
      type: object
      required: [key, operator]
      properties:
        key: {type: string, minLength: 1, maxLength: 317}
        operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
        values:
          type: array
          maxItems: 5000
          items: {type: string, maxLength: 63}
      x-kubernetes-validations:
        - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
          message: In and NotIn need values, and Exists and DoesNotExist take none
{{- end -}}

{{/* The fields with which a Pause, and each entry of its `except`, selects pods. */}}
{{- define "reprieve.pauseSelection" -}}
nodes:
  description: Pods on these nodes.
  type: array
  minItems: 1
  maxItems: 10000
  items: {type: string, maxLength: 253, pattern: '^[a-z0-9][a-z0-9.-]*$'}
nodeSelector:
  {{- include "reprieve.selectorSchema" "Pods on nodes with these labels." | nindent 2 }}
namespaces:
  description: Pods in these namespaces. A * stands for any run of characters.
  type: array
  minItems: 1
  maxItems: 1000
  items: {type: string, maxLength: 63, pattern: '^[a-z0-9*-]+$'}
podSelector:
  {{- include "reprieve.selectorSchema" "Pods with these labels." | nindent 2 }}
{{- end -}}

{{/* CEL: the value of a label, as it was before the pod was set aside. Takes the key's expression. */}}
{{- define "reprieve.labelValue" -}}
({{ . }} == 'pod-template-hash' ? variables.labels[{{ . }}].replace('set-aside-', '', 1) : variables.labels[{{ . }}])
{{- end -}}

{{/* CEL: whether such fields select the pod, as far as that shows without its node. Takes their path. */}}
{{- define "reprieve.pauseSelects" -}}
(!has({{ . }}.nodes) || oldObject.spec.?nodeName.orValue('') in {{ . }}.nodes) &&
(!has({{ . }}.namespaces) || {{ . }}.namespaces.exists(name,
  oldObject.metadata.namespace.matches('^' + name.replace('*', '.*') + '$'))) &&
{{ . }}.?podSelector.?matchLabels.orValue({}).all(key,
  key in variables.labels && {{ include "reprieve.labelValue" "key" }} == {{ . }}.podSelector.matchLabels[key]) &&
{{ . }}.?podSelector.?matchExpressions.orValue([]).all(term,
  (term.operator in ['In', 'Exists']) ==
  (term.key in variables.labels &&
    (term.operator in ['Exists', 'DoesNotExist'] || {{ include "reprieve.labelValue" "term.key" }} in term.values)))
{{- end -}}
