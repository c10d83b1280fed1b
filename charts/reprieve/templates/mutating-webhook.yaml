apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "reprieve.configurationMetadata" . | nindent 2 }}
webhooks:
  - name: pods.mutate.reprieve
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    reinvocationPolicy: IfNeeded
    {{- include "reprieve.call" (list . "/mutate") | nindent 4 }}
    {{- include "reprieve.podRequests" . | nindent 4 }}
