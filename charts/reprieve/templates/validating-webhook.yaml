apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "reprieve.configurationMetadata" . | nindent 2 }}
webhooks:
  {{- include "reprieve.podHook" (list "pods" . "validate" "CREATE" "UPDATE") | nindent 2 }}
  {{- if .Values.webhook.kubeSystem }}
  {{- include "reprieve.kubeSystemHook" (list . "validate") | nindent 2 }}
  {{- end }}

  # Labels and owners choose a pod's rule, and so its bounds.
  - name: pod-labels.validate.reprieve
    # A pod must stay editable with Reprieve down.
    failurePolicy: Ignore
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    {{- include "reprieve.namespaceSelector" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
        scope: Namespaced
    matchConditions:
      - name: by-a-person
        expression: "!request.userInfo.username.startsWith('system:')"
      - name: labels-or-owners-changed
        expression: |-
          object.metadata.?labels != oldObject.metadata.?labels ||
          object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences ||
          {{- include "reprieve.strayKeyAdded" "" | nindent 10 }}
      - name: not-sent-already
        expression: |-
          !(
          {{- include "reprieve.podChanged" "" | nindent 10 }}
          )

  - name: workloads.validate.reprieve
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    {{- include "reprieve.namespaceSelector" . | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [replicationcontrollers]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [jobs, cronjobs]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: new-or-tolerations-changed
        expression: |-
          request.operation == 'CREATE' ||
          {{- range list "" ".?spec.?template" ".?spec.?jobTemplate.?spec.?template" }}
          {{- include "reprieve.strayKeyAdded" . | nindent 10 }} ||
          {{- end }}
          {{- include "reprieve.podChanged" ".?spec.?template" | nindent 10 }} ||
          {{- include "reprieve.podChanged" ".?spec.?jobTemplate.?spec.?template" | nindent 10 }}

  - name: policy.validate.reprieve
    # A policy that stops the server from starting must stay editable.
    failurePolicy: Ignore
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchConditions:
      - name: is-the-policy
        expression: object.metadata.?name.orValue('') == '{{ include "reprieve.policyConfigMap" . }}'
  {{- if .Values.webhook.nodes }}

  - name: nodes.validate.reprieve
    # It only warns, and nothing may stop a failed node from being tainted.
    failurePolicy: Ignore
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [nodes]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      - name: taints-changed
        expression: object.?spec.?taints != oldObject.?spec.?taints
  {{- end }}
  {{- if .Values.guard.enabled }}

  # The gate. `kubectl reprieve` finds it by this name, and the Lease by its Service's.
  - name: evictions.validate.reprieve
    failurePolicy: {{ include "reprieve.gateFailurePolicy" . }}
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    {{- include "reprieve.namespaceSelector" . | nindent 4 }}
    rules:
      {{- include "reprieve.podDeletes" . | nindent 6 }}
    {{- include "reprieve.taintEvictions" . | nindent 4 }}

  # It only warns. No write that starts, extends or ends a pause waits for it.
  - name: ended-pauses.validate.reprieve
    failurePolicy: Ignore
    {{- include "reprieve.call" (list . "/validate") | nindent 4 }}
    rules:
      - apiGroups: [eviction.reprieve]
        apiVersions: [v1]
        resources: [pauses]
        operations: [UPDATE]
        scope: Cluster
    matchConditions:
      - name: edited-after-its-end
        expression: oldObject.?status.?ended.hasValue() && object.spec != oldObject.spec
  {{- end }}
