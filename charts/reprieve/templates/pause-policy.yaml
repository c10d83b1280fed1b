{{- if .Values.guard.enabled }}
{{- $name := include "reprieve.fullname" . }}
{{- $labelName := "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?" }}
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
    {{- /* The API server would fill in these two, and Argo CD would call that drift. */}}
    matchPolicy: Equivalent
    objectSelector: {}
    {{- include "reprieve.namespaceSelector" . | nindent 4 }}
    resourceRules:
      {{- include "reprieve.podDeletes" . | nindent 6 }}
  {{- include "reprieve.taintEvictions" . | nindent 2 }}
  variables:
    - name: labels
      expression: oldObject.metadata.?labels.orValue({})
    - name: selected
      expression: |-
        {{- include "reprieve.pauseSelects" "params.spec" | nindent 8 }}
    # An entry counts only if the gate would surely count it: it needs no node, is not empty, and
    # has no impossible label.
    - name: excepted
      expression: |-
        has(params.spec.except) && params.spec.except.exists(entry,
          !has(entry.nodeSelector) && !has(entry.nodeTaints) &&
          (has(entry.nodes) || has(entry.namespaces) ||
            size(entry.?podSelector.?matchLabels.orValue({})) > 0 ||
            size(entry.?podSelector.?matchExpressions.orValue([])) > 0) &&
          {{- include "reprieve.pauseSelects" "entry" | nindent 10 }} &&
          entry.?podSelector.?matchExpressions.orValue([]).all(term,
            term.key.matches('^([a-z0-9](-*[a-z0-9])*([.][a-z0-9](-*[a-z0-9])*)*/)?{{ $labelName }}$') &&
            size(term.?values.orValue([])) <= 64 &&
            term.?values.orValue([]).all(value, value.matches('^({{ $labelName }})?$'))))
  validations:
    - expression: |-
        params.?status.?ended.hasValue() ||
        has(params.spec.from) && !params.?status.?begun.hasValue() &&
          timestamp(params.spec.from) > timestamp(params.metadata.creationTimestamp) ||
        !variables.selected || variables.excepted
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
