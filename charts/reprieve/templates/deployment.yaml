{{- $name := include "reprieve.fullname" . }}
{{- $namespace := .Release.Namespace }}
{{- $mountsCertificate := ne .Values.tls.mode "selfManaged" }}
{{- $guard := include "reprieve.guard" . | fromYaml }}
{{- $hasLeader := ne (include "reprieve.hasLeader" .) "" }}
{{- $memory := dict "limits" (dict "memory" (ternary "512Mi" "256Mi" $hasLeader)) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "reprieve.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      # New pods that cannot start leave the old ones serving.
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "reprieve.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "reprieve.selectorLabels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      {{- with include "reprieve.priorityClass" . }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: reprieve
          image: {{ include "reprieve.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=:{{ int .Values.ports.webhook }}
            - --metrics-listen=:{{ int .Values.ports.metrics }}
            - --policy-configmap={{ $namespace }}/{{ include "reprieve.policyConfigMap" . }}
            - --shutdown-delay={{ int .Values.shutdownDelaySeconds }}s
            {{- if $mountsCertificate }}
            - --tls-cert=/etc/reprieve/tls/tls.crt
            - --tls-key=/etc/reprieve/tls/tls.key
            {{- else }}
            - --tls-secret={{ $namespace }}/{{ include "reprieve.tlsSecret" . }}
            - --tls-dns-name={{ include "reprieve.dnsName" . }}
            - --webhook-configuration={{ $name }}
            - --cert-lifetime={{ .Values.tls.selfManaged.certLifetime }}
            - --ca-lifetime={{ .Values.tls.selfManaged.caLifetime }}
            {{- end }}
            {{- if .Values.tls.clientCAConfigMap }}
            - --client-ca=/etc/reprieve/client-ca/ca.crt
            {{- end }}
            {{- if or (include "reprieve.hasLeader" .) .Values.webhook.events }}
            - --events
            {{- end }}
            {{- if .Values.reconcile.enabled }}
            - --reconcile
            - --reconcile-rate={{ int .Values.reconcile.rate }}
            {{- end }}
            {{- if $guard.enabled }}
            - --guard
            {{- if not $guard.fencing }}
            - --no-fencing
            {{- end }}
            {{- end }}
            {{- if $hasLeader }}
            - {{ include "reprieve.sentNamespaces" . | printf "--reconcile-namespaces=%s" | quote }}
            - --lease={{ $namespace }}/{{ $name }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: webhook
              containerPort: {{ int .Values.ports.webhook }}
            - name: metrics
              containerPort: {{ int .Values.ports.metrics }}
          # A start waits for the API server, which may be slow just when a replica is replaced.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # A bad policy at start then shows in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- mergeOverwrite $memory (.Values.resources | default dict) | toYaml | nindent 12 }}
          {{- with .Values.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- if or $mountsCertificate .Values.tls.clientCAConfigMap }}
          volumeMounts:
            {{- if $mountsCertificate }}
            - {name: tls, mountPath: /etc/reprieve/tls, readOnly: true}
            {{- end }}
            {{- if .Values.tls.clientCAConfigMap }}
            - {name: client-ca, mountPath: /etc/reprieve/client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- if $mountsCertificate }}
        - name: tls
          secret:
            secretName: {{ include "reprieve.tlsSecret" . | quote }}
        {{- end }}
        {{- with .Values.tls.clientCAConfigMap }}
        - name: client-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # Not a second spread constraint: those skip nodes that have no zone label.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "reprieve.selectorLabels" . | nindent 20 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "reprieve.selectorLabels" . | nindent 14 }}
        {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $tolerations := .Values.tolerations }}
      {{- if $guard.enabled }}
      {{- /* The guard is needed most when nodes fail. The first match wins, so the user's go first. */}}
      {{- range list "not-ready" "unreachable" }}
      {{- $tolerations = append ($tolerations | default list) (dict "key" (print "node.kubernetes.io/" .) "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 15) }}
      {{- end }}
      {{- with $guard.tolerateTaintsSeconds }}
      {{- $tolerations = append $tolerations (dict "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" (int .)) }}
      {{- end }}
      {{- end }}
      {{- with $tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
