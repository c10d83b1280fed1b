{{- $policy := printf "--policy-configmap=%s/%s" .Release.Namespace (include "reprieve.policyConfigMap" .) }}
{{- $run := include "reprieve.serve" (list . (ne .Values.tls.mode "selfManaged") $policy) | fromYaml -}}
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
      serviceAccountName: {{ include "reprieve.fullname" . }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 25 }}
      {{- with include "reprieve.priorityClass" . }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- include "reprieve.podSpec" (list . $run) | nindent 6 }}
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
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # Spot machines go often, and many at once.
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: eks.amazonaws.com/capacityType, operator: NotIn, values: [SPOT]}
                  - {key: karpenter.sh/capacity-type, operator: NotIn, values: [spot]}
                  - {key: cloud.google.com/gke-spot, operator: NotIn, values: ["true"]}
                  - {key: cloud.google.com/gke-preemptible, operator: NotIn, values: ["true"]}
                  - {key: kubernetes.azure.com/scalesetpriority, operator: NotIn, values: [spot]}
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
