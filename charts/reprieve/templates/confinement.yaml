{{- $name := include "reprieve.fullname" . }}
{{- $hasLeader := ne (include "reprieve.hasLeader" .) "" }}
{{- if include "reprieve.isConfined" . }}
{{- $server := dict "root" . "account" $name "deletes" .Values.guard.enabled "operators" .Values.operatorRole.create }}
{{- if or $hasLeader .Values.operatorRole.create }}
{{ include "reprieve.confinePods" $server }}
{{- end }}
{{- if and .Values.guard.enabled .Values.guard.fencing }}
{{ include "reprieve.confineNodes" $server }}
{{- end }}
{{- if eq .Values.tls.mode "selfManaged" }}
{{ include "reprieve.confineWebhooks" $server }}
{{ include "reprieve.confineSecret" $server }}
{{- end }}
{{- else if $hasLeader }}
{{- fail (printf "the guard and the reconciler need Kubernetes 1.30, whose admission policies confine their token, and this is %s. Upgrade Kubernetes first, or set guard.enabled=false and reconcile.enabled=false. With helm template, give --kube-version" .Capabilities.KubeVersion.Version) }}
{{- end }}
