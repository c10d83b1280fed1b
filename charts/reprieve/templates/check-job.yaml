{{- /*
Before it changes anything, Helm runs the new image with the new flags and policy. So an install
whose replicas could not start never closes the gate. With `helm template` these are plain objects.
A Job cannot be edited, so its name changes with its content.
*/}}
{{- $name := printf "%s-check" (include "reprieve.fullname" .) }}
{{- $hook := "pre-install,pre-upgrade" }}
{{- $policy := include "reprieve.policyText" . }}
{{- /* cert-manager's Secret does not exist yet. */}}
{{- $run := include "reprieve.serve" (list . (eq .Values.tls.mode "secret") "--dry-run" "--policy=/etc/reprieve/policy/policy.yaml") | fromYaml }}
{{- /* Optional, so that a ConfigMap that is missing fails the Job at once. */}}
{{- $volume := dict "name" "policy" "configMap" (dict "name" (.Values.existingPolicyConfigMap | default $name) "optional" true) }}
{{- $_ := set $run "volumes" (append ($run.volumes | default list) $volume) }}
{{- $job := dict "root" . "name" $name "hook" $hook "run" $run }}
{{- $_ = set $job "name" (printf "%s-%s" $name (print $policy (include "reprieve.job" $job) | sha256sum | trunc 6)) }}
{{- include "reprieve.job" $job }}
{{- if $policy }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "reprieve.labels" . | nindent 4 }}
  annotations:
    {{- include "reprieve.besideJob" $hook | nindent 4 }}
data:
  {{- toYaml (dict "policy.yaml" $policy) | nindent 2 }}
{{- end }}
