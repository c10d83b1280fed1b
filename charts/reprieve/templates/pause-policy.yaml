{{- if include "reprieve.hasPausePolicy" . }}
{{- $name := include "reprieve.fullname" . }}
{{- /*
Keeps a pause in force with every replica dead. It sees neither the node nor the time, so it covers
more than the pause does, and the evictor makes up the difference.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
spec:
  # With Fail, a missing CustomResourceDefinition would refuse everyone's deletes.
  failurePolicy: Ignore
  paramKind: {apiVersion: eviction.reprieve/v1, kind: Pause}
  matchConstraints:
    {{- include "reprieve.namespaceSelector" . | nindent 4 }}
    resourceRules:
      {{- include "reprieve.podDeletes" . | nindent 6 }}
  {{- include "reprieve.taintEvictions" . | nindent 2 }}
  variables:
    - name: labels
      expression: oldObject.metadata.?labels.orValue({})
    - name: onItsNodes
      expression: |-
        !has(params.spec.nodes) || oldObject.spec.?nodeName.orValue('') in params.spec.nodes
    - name: inItsNamespaces
      expression: |-
        !has(params.spec.namespaces) || params.spec.namespaces.exists(name,
          oldObject.metadata.namespace.matches('^' + name.replace('*', '.*') + '$'))
    - name: hasItsLabels
      expression: |-
        params.spec.?podSelector.?matchLabels.orValue({}).all(key,
          key in variables.labels && variables.labels[key] == params.spec.podSelector.matchLabels[key]) &&
        params.spec.?podSelector.?matchExpressions.orValue([]).all(term,
          (term.operator in ['In', 'Exists']) ==
          (term.key in variables.labels &&
            (term.operator in ['Exists', 'DoesNotExist'] || variables.labels[term.key] in term.values)))
  validations:
    - expression: |-
        params.?status.?ended.hasValue() ||
        !(variables.onItsNodes && variables.inItsNamespaces && variables.hasItsLabels)
      messageExpression: |-
        '[paused] Pause ' + params.metadata.name + ' may cover this pod'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    # Each parameter slows down every pod's delete, so the leader labels the Pauses that have ended.
    selector:
      matchExpressions:
        - {key: reprieve/ended, operator: DoesNotExist}
    parameterNotFoundAction: Allow
{{- end }}
