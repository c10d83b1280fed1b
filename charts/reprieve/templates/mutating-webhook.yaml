apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "reprieve.configurationMetadata" . | nindent 2 }}
webhooks:
  # Creations have a hook to themselves, since any condition makes the API server convert the pod.
  {{- include "reprieve.podHook" (list "pods" . "mutate" "CREATE") | nindent 2 }}
  {{- include "reprieve.podHook" (list "pod-updates" . "mutate" "UPDATE") | nindent 2 }}
  {{- if .Values.webhook.kubeSystem }}
  {{- include "reprieve.kubeSystemHook" (list . "mutate") | nindent 2 }}
  {{- end }}
