{{/* The flags of `reprieve serve`, but for those that name the policy and mounted files. */}}
{{- define "reprieve.serveFlags" -}}
{{- $name := include "reprieve.fullname" . -}}
- --listen=:{{ int .Values.ports.webhook }}
- --metrics-listen=:{{ int .Values.ports.metrics }}
- --shutdown-delay={{ int .Values.shutdownDelaySeconds }}s
{{- if eq .Values.tls.mode "selfManaged" }}
- --tls-secret={{ .Release.Namespace }}/{{ include "reprieve.tlsSecret" . }}
- --tls-dns-name={{ include "reprieve.dnsName" . }}
- --webhook-configuration={{ $name }}
- --cert-lifetime={{ .Values.tls.selfManaged.certLifetime }}
- --ca-lifetime={{ .Values.tls.selfManaged.caLifetime }}
{{- end }}
{{- if or (include "reprieve.hasLeader" .) .Values.webhook.events }}
- --events
{{- end }}
{{- if .Values.reconcile.enabled }}
- --reconcile
- --reconcile-rate={{ int .Values.reconcile.rate }}
{{- end }}
{{- if .Values.guard.enabled }}
- --guard
{{- if not .Values.guard.fencing }}
- --no-fencing
{{- end }}
{{- end }}
{{- if include "reprieve.hasLeader" . }}
- {{ include "reprieve.sentNamespaces" . | printf "--reconcile-namespaces=%s" | quote }}
- --lease={{ .Release.Namespace }}/{{ $name }}
{{- end }}
{{- end -}}

{{/*
The arguments and volumes of `reprieve serve`, to be read with fromYaml. Takes (list ROOT
MOUNTS_CERTIFICATE FLAG...). Each volume is mounted under /etc/reprieve by its name.
*/}}
{{- define "reprieve.serve" -}}
{{- $root := index . 0 -}}
{{- $clientCA := $root.Values.tls.clientCAConfigMap -}}
args:
  - serve
  {{- toYaml (slice . 2) | nindent 2 }}
  {{- include "reprieve.serveFlags" $root | nindent 2 }}
  {{- if index . 1 }}
  - --tls-cert=/etc/reprieve/tls/tls.crt
  - --tls-key=/etc/reprieve/tls/tls.key
  {{- end }}
  {{- if $clientCA }}
  - --client-ca=/etc/reprieve/client-ca/ca.crt
  {{- end }}
  {{- range $root.Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
volumes:
  {{- if index . 1 }}
  - name: tls
    secret: {secretName: {{ include "reprieve.tlsSecret" $root | quote }}}
  {{- end }}
  {{- if $clientCA }}
  - name: client-ca
    configMap: {name: {{ quote $clientCA }}}
  {{- end }}
{{- end -}}

{{/*
What the replicas and the chart's Jobs have in common, so that a Job can start only where a replica
could. Takes (list ROOT RUN), where RUN has `args` and `volumes`. It ends inside the container.
*/}}
{{- define "reprieve.podSpec" -}}
{{- $run := index . 1 -}}
{{- with index . 0 -}}
enableServiceLinks: false
{{- if .Values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
{{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" .Values.podSecurityContext "nodeSelector" .Values.nodeSelector "tolerations" (include "reprieve.tolerations" . | fromJsonArray) "volumes" $run.volumes }}
{{- with $value }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
containers:
  - name: reprieve
    image: {{ include "reprieve.image" . | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    args:
      {{- toYaml $run.args | nindent 6 }}
    {{- with $run.volumes }}
    volumeMounts:
      {{- range . }}
      - {name: {{ .name }}, mountPath: /etc/reprieve/{{ .name }}, readOnly: true}
      {{- end }}
    {{- end }}
    # A bad policy at start then shows in `kubectl describe pod`.
    terminationMessagePolicy: FallbackToLogsOnError
    resources:
      {{- toYaml .Values.resources | nindent 6 }}
    {{- with .Values.securityContext }}
    securityContext:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
{{- end -}}

{{/* As JSON. The guard is needed most when nodes fail. The first match wins, so the user's go first. */}}
{{- define "reprieve.tolerations" -}}
{{- $tolerations := .Values.tolerations -}}
{{- if .Values.guard.enabled }}
{{- range list "not-ready" "unreachable" }}
{{- $tolerations = append $tolerations (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 15) }}
{{- end }}
{{- with .Values.guard.tolerateTaintsSeconds }}
{{- $tolerations = append $tolerations (dict "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" (int .)) }}
{{- end }}
{{- end }}
{{- toJson $tolerations -}}
{{- end -}}

{{/*
A Job that Helm runs and waits for. Takes a dict of root, name, hook (Helm's events), run (as for
reprieve.podSpec), and account, without which the pod has no token.
*/}}
{{- define "reprieve.job" -}}
{{- $root := .root -}}
{{- $class := include "reprieve.priorityClass" $root -}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "reprieve.labels" $root | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # Helm stops waiting sooner. These clear away a Job that has failed, or has never started.
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      # Not the replicas' name, by which the Service selects. podAnnotations and podLabels may be
      # what a cluster's admission asks for.
      labels:
        {{- merge (dict "app.kubernetes.io/name" "reprieve-job") ($root.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $root.Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- if .account }}
      serviceAccountName: {{ .account }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      {{- /* The chart's own class does not exist before an install, or after an uninstall. */}}
      {{- if and $class (or (not $root.Values.priorityClass.create) (and (not .account) (lookup "scheduling.k8s.io/v1" "PriorityClass" "" $class))) }}
      priorityClassName: {{ quote $class }}
      {{- end }}
      {{- with $root.Values.affinity.nodeAffinity }}
      affinity:
        nodeAffinity:
          {{- toYaml . | nindent 10 }}
      {{- end }}
      {{- include "reprieve.podSpec" (list $root .run) | nindent 6 }}
{{- end -}}

{{/* The annotations of an object that such a Job needs. Takes Helm's events. */}}
{{- define "reprieve.besideJob" -}}
helm.sh/hook: {{ . }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end -}}
