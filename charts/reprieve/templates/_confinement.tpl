{{/*
RBAC cannot limit a patch to some fields, so admission policies do. Each template here takes a dict
of root, account (a ServiceAccount of the release) and annotations. They list what may change and
refuse the rest, so a field that a later Kubernetes adds is refused too.
*/}}

{{- define "reprieve.isConfined" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end -}}

{{- define "reprieve.isAccount" -}}
request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ .account }}'
{{- end -}}

{{/* A binding, and its policy up to `resourceRules`. Takes (list DICT SUFFIX). */}}
{{- define "reprieve.confine" -}}
{{- $of := index . 0 -}}
{{- $name := printf "%s-%s" $of.account (index . 1) -}}
{{- range $kind := list "ValidatingAdmissionPolicyBinding" "ValidatingAdmissionPolicy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels:
    {{- include "reprieve.labels" $of.root | nindent 4 }}
  {{- with $of.annotations }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
spec:
  {{- if hasSuffix "Binding" $kind }}
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- else }}
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
  {{- end }}
{{- end }}
{{- end -}}

{{/*
Variables that end in NAME, the keys that a write changes in the map at a path. The loops are apart
so that the largest map of annotations stays within the cost of one expression. Takes (list NAME PATH).
*/}}
{{- define "reprieve.changedKeys" -}}
{{- $name := index . 0 -}}
{{- $new := printf "variables.%sNow" $name -}}
{{- $old := printf "variables.%sBefore" $name -}}
- name: {{ $name }}Now
  expression: dyn(object){{ index . 1 }}.orValue({})
- name: {{ $name }}Before
  expression: dyn(oldObject){{ index . 1 }}.orValue({})
- name: {{ $name }}Written
  expression: {{ $new }}.filter(key, {{ $new }}[?key] != {{ $old }}[?key])
- name: {{ $name }}Removed
  expression: {{ $old }}.filter(key, !(key in {{ $new }}))
- name: {{ $name }}
  expression: '{{ $new }} == {{ $old }} ? [] : variables.{{ $name }}Written + variables.{{ $name }}Removed'
{{- end -}}

{{- define "reprieve.changedMetadata" -}}
{{ include "reprieve.changedKeys" (list "metadata" ".?metadata") }}
{{ include "reprieve.changedKeys" (list "labels" ".?metadata.?labels") }}
{{ include "reprieve.changedKeys" (list "annotations" ".?metadata.?annotations") }}
{{- end -}}

{{/* Refuses a changed key of a variable, unless CEL allows `key`. Takes (list VARIABLE ALLOWED MESSAGE). */}}
{{- define "reprieve.onlyKeys" -}}
{{- $refused := printf "variables.%s.filter(key, !(%s))" (index . 0) (index . 1) -}}
- expression: {{ printf "request.operation != 'UPDATE' || size(%s) == 0" $refused | toJson }}
  messageExpression: {{ printf "'[confined] this token may not change %s'" (replace "KEY" (printf "' + string(%s[0]) + '" $refused) (index . 2)) | toJson }}
  reason: Forbidden
{{- end -}}

{{/*
The same for all of `metadata`. A policy cannot tell Reprieve's change from another mutating
webhook's, so the values say what those may add. Takes (list ROOT FIELD LABEL ANNOTATION), each CEL
that allows a `key`.
*/}}
{{- define "reprieve.onlyMetadata" -}}
{{- $always := "key in ['labels', 'annotations', 'managedFields', 'resourceVersion', 'generation']" -}}
{{ include "reprieve.onlyKeys" (list "metadata" (print $always " || " (index . 1)) "metadata.KEY") }}
{{- range $i, $map := list "labels" "annotations" }}
{{- $allowed := index $ (add $i 2 | int) }}
{{- range get (index $ 0).Values.confinement $map }}
{{- $allowed = printf "%s || key.matches('^%s$')" $allowed (replace "." "[.]" . | replace "*" ".*") }}
{{- end }}
{{ include "reprieve.onlyKeys" (list $map $allowed (printf "metadata.%s[KEY]. If another webhook writes that, add it to confinement.%s in the values of the chart" $map $map)) }}
{{- end }}
{{- end -}}

{{/* CEL: whether the request's namespace is one whose pods are sent to Reprieve. */}}
{{- define "reprieve.isSentNamespace" -}}
{{- range $i, $term := (include "reprieve.sentNamespaces" . | fromJson).matchExpressions }}
{{- $label := printf "namespaceObject.metadata.labels[?%s]" (toJson $term.key) }}
{{- if $i }} &&{{ "\n" }}{{ end }}
{{- if has $term.operator (list "NotIn" "DoesNotExist") }}!{{ end }}
{{- if $term.values }}({{ $label }}.orValue('/') in {{ toJson $term.values }}){{ else }}{{ $label }}.hasValue(){{ end }}
{{- end }}
{{- end -}}

{{/*
One policy serves the account and the operators, since each policy costs every update of a pod a
conversion. The dict also says whether the account `deletes`, and whether there are `operators`.
*/}}
{{- define "reprieve.confinePods" -}}
{{- $pods := dict "apiGroups" (list "") "apiVersions" (list "v1") "scope" "Namespaced" -}}
{{- $rules := list (merge (dict "resources" (list "pods") "operations" (list "UPDATE")) $pods) -}}
{{- if .deletes }}
{{- $rules = list (merge (dict "resources" (list "pods" "pods/status") "operations" (list "UPDATE" "DELETE")) $pods) (merge (dict "resources" (list "pods/eviction") "operations" (list "CREATE")) $pods) }}
{{- end }}
{{- include "reprieve.confine" (list . "pods") }}
      {{- toYaml $rules | nindent 6 }}
  matchConditions:
    - name: by-a-confined-token
      expression: |-
        {{ include "reprieve.isAccount" . }}
        {{- if .operators }} ||
        {{- /* Only the operators' role has this verb. Kubernetes' own roles that patch pods may update them too. */}}
        request.operation == 'UPDATE' && request.?subResource.orValue('') == '' &&
        authorizer.requestResource.check('reprieve-operator').allowed() &&
        !authorizer.requestResource.check('update').allowed()
        {{- end }}
  variables:
    {{- include "reprieve.changedMetadata" . | nindent 4 }}
    {{- include "reprieve.changedKeys" (list "spec" ".?spec") | nindent 4 }}
    {{- include "reprieve.changedKeys" (list "status" ".?status") | nindent 4 }}
    - name: isAccount
      expression: {{ include "reprieve.isAccount" . }}
    - name: hashIsRestoredOrSetAside
      expression: |-
        variables.labelsBefore[?'pod-template-hash'].orValue('') ==
          'set-aside-' + variables.labelsNow[?'pod-template-hash'].orValue('/') ||
        variables.isAccount && variables.labelsNow[?'pod-template-hash'].orValue('') ==
          'set-aside-' + variables.labelsBefore[?'pod-template-hash'].orValue('/')
    {{- range list "Now" "Before" }}
    - name: otherOwners{{ . }}
      expression: |-
        variables.metadata{{ . }}.?ownerReferences.orValue([]).filter(owner,
          owner.apiVersion != 'apps/v1' || !(owner.kind in ['Deployment', 'ReplicaSet']))
    {{- end }}
    - name: ownerChangesForSpare
      expression: |-
        variables.otherOwnersNow == variables.otherOwnersBefore &&
        ('pod-template-hash' in variables.labelsBefore || 'reprieve/set-aside' in variables.annotationsBefore)
  validations:
    - expression: |-
        !variables.isAccount ||
        (request.namespace != 'kube-system' || request.operation == 'UPDATE' && request.?subResource.orValue('') == '') &&
        {{- include "reprieve.isSentNamespace" .root | nindent 8 }}
      messageExpression: |-
        '[confined] namespace ' + request.namespace + ' is excluded from Reprieve'
      reason: Forbidden
    {{- include "reprieve.onlyKeys" (list "spec" "key == 'tolerations'" "spec.KEY") | nindent 4 }}
    {{- include "reprieve.onlyKeys" (list "status" "key in ['conditions', 'phase']" "status.KEY") | nindent 4 }}
    {{- include "reprieve.onlyMetadata" (list .root
      "key == 'ownerReferences' && variables.ownerChangesForSpare"
      "key == 'pod-template-hash' && variables.hashIsRestoredOrSetAside"
      "key.startsWith('reprieve/') || key == 'controller.kubernetes.io/pod-deletion-cost'") | nindent 4 }}
{{- end -}}

{{- define "reprieve.confineNodes" -}}
{{- include "reprieve.confine" (list . "nodes") }}
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [UPDATE], scope: Cluster}
  matchConditions:
    - name: by-a-confined-token
      expression: {{ include "reprieve.isAccount" . }}
  variables:
    {{- include "reprieve.changedMetadata" . | nindent 4 }}
    {{- include "reprieve.changedKeys" (list "spec" ".?spec") | nindent 4 }}
    {{- range list "Now" "Before" }}
    - name: otherTaints{{ . }}
      expression: |-
        variables.spec{{ . }}.?taints.orValue([]).filter(taint, !(taint.key + ':' + taint.effect in [
          'node.kubernetes.io/not-ready:NoExecute',
          'node.kubernetes.io/unreachable:NoExecute',
          'node.kubernetes.io/out-of-service:NoExecute',
          'status-taint.cluster-autoscaler.kubernetes.io/reprieve-silent:NoSchedule']))
    {{- end }}
  validations:
    {{- include "reprieve.onlyKeys" (list "spec" "key == 'taints' && variables.otherTaintsNow == variables.otherTaintsBefore" "spec.KEY, except for the taints that Reprieve writes") | nindent 4 }}
    {{- include "reprieve.onlyMetadata" (list .root "false" "false" "key == 'reprieve/tainted'") | nindent 4 }}
{{- end -}}

{{/* CEL: two maps differ in one key at most. Takes (list NEW OLD KEY). */}}
{{- define "reprieve.sameBut" -}}
{{- $new := index . 0 -}}
{{- $old := index . 1 -}}
{{ $new }}.all(key, key == '{{ index . 2 }}' || {{ $new }}[?key] == {{ $old }}[?key]) &&
{{ $old }}.all(key, key == '{{ index . 2 }}' || key in {{ $new }})
{{- end -}}

{{- define "reprieve.confineWebhooks" -}}
{{- include "reprieve.confine" (list . "webhooks") }}
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
        resourceNames: [{{ .account }}]
        operations: [UPDATE]
        scope: Cluster
  matchConditions:
    - name: by-a-confined-token
      expression: {{ include "reprieve.isAccount" . }}
  variables:
    {{- include "reprieve.changedMetadata" . | nindent 4 }}
    - name: now
      expression: dyn(object).?webhooks.orValue([])
    - name: before
      expression: dyn(oldObject).?webhooks.orValue([])
  validations:
    - expression: |-
        variables.now.map(hook, hook.name) == variables.before.map(hook, hook.name) &&
        variables.now.all(hook, variables.before.exists(was, was.name == hook.name &&
          {{- include "reprieve.sameBut" (list "hook" "was" "clientConfig") | nindent 10 }} &&
          {{- include "reprieve.sameBut" (list "hook.clientConfig" "was.clientConfig" "caBundle") | nindent 10 }}))
      message: "[confined] this token may not change anything of a webhook but its caBundle"
      reason: Forbidden
    {{- include "reprieve.onlyMetadata" (list .root "false" "false" "false") | nindent 4 }}
{{- end -}}

{{/* With another type, a Secret would be filled with any account's token. */}}
{{- define "reprieve.confineSecret" -}}
{{- include "reprieve.confine" (list . "secret") }}
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [secrets]
        resourceNames: [{{ include "reprieve.tlsSecret" .root }}]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    - name: by-a-confined-token
      expression: {{ include "reprieve.isAccount" . }}
  variables:
    {{- include "reprieve.changedMetadata" . | nindent 4 }}
  validations:
    - expression: |-
        object.type == 'Opaque' && !object.?immutable.orValue(false) &&
        (request.operation == 'UPDATE' || !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers))
      message: "[confined] this token may not change anything of its Secret but the data"
      reason: Forbidden
    {{- include "reprieve.onlyMetadata" (list .root "false" "false" "false") | nindent 4 }}
{{- end -}}
