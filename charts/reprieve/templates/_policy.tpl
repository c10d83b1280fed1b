{{/* The text of policy.yaml. Empty with existingPolicyConfigMap. */}}
{{- define "reprieve.policyText" -}}
{{- if .Values.policyText -}}
{{- .Values.policyText -}}
{{- else if not .Values.existingPolicyConfigMap -}}
{{- $policy := .Values.policy | default dict -}}
{{- printf "apiVersion: %v\nkind: %v\n" ($policy.apiVersion | default "reprieve/v1") ($policy.kind | default "Policy") -}}
{{- with omit $policy "apiVersion" "kind" }}{{ printf "%s\n" (toYaml .) }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* The maps in a list, as JSON. The server has yet to judge the policy, so a field may have any type. */}}
{{- define "reprieve.mapsIn" -}}
{{- $maps := list -}}
{{- if kindIs "slice" . }}{{ range . }}{{ if kindIs "map" . }}{{ $maps = append $maps . }}{{ end }}{{ end }}{{ end -}}
{{- toJson $maps -}}
{{- end -}}

{{/*
Helm reads 1.10 as the number 1.1, and `yes` as true, so a rule would silently stop matching. Label
values and the items of the policy's lists are all text. Takes (list PATH VALUE MUST_BE_TEXT).
*/}}
{{- define "reprieve.refuseNamesThatAreNotText" -}}
{{- $path := index . 0 -}}
{{- $value := index . 1 -}}
{{- if kindIs "map" $value }}
{{- range $key, $each := $value }}
{{- include "reprieve.refuseNamesThatAreNotText" (list (print $path "." $key) $each (hasSuffix ".matchLabels" $path)) }}
{{- end }}
{{- else if kindIs "slice" $value }}
{{- range $i, $each := $value }}
{{- include "reprieve.refuseNamesThatAreNotText" (list (printf "%s[%d]" $path $i) $each true) }}
{{- end }}
{{- else if and (index . 2) (not (kindIs "string" $value)) }}
{{- fail (printf "%s: a label's value or a name must be a string, but Helm has read this as %v. Put it in quotes" $path $value) }}
{{- end }}
{{- end -}}

{{/* Takes (list WHERE MAP FIELDS IS_ON VALUE). */}}
{{- define "reprieve.refuseFieldsWithout" -}}
{{- if and (kindIs "map" (index . 1)) (not (index . 3)) }}
{{- range index . 2 }}
{{- $given := index (index $ 1) . }}
{{- if not (or (kindIs "invalid" $given) (eq (toJson $given) "[]")) }}
{{- fail (printf "the policy has %s%s. Set %s=true, or take that field out" (index $ 0) . (index $ 4)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Replicas exit if their policy needs a part that is off. */}}
{{- define "reprieve.refuseMissingParts" -}}
{{- $policy := include "reprieve.policyText" . | fromYaml -}}
{{- $guard := .Values.guard -}}
{{- $times := list "replaceAfter" "countFlapsWithin" "respectBudgetsFor" "forceDeleteAfter" -}}
{{- include "reprieve.refuseFieldsWithout" (list "" $policy (list "guard") $guard.enabled "guard.enabled") }}
{{- include "reprieve.refuseFieldsWithout" (list "defaults." $policy.defaults $times $guard.enabled "guard.enabled") }}
{{- range $i, $rule := include "reprieve.mapsIn" $policy.rules | fromJsonArray }}
{{- include "reprieve.refuseFieldsWithout" (list (printf "rules[%d]." $i) $rule $times $guard.enabled "guard.enabled") }}
{{- end }}
{{- include "reprieve.refuseFieldsWithout" (list "guard." $policy.guard (list "fenceOn" "taintUpTo") $guard.fencing "guard.fencing") }}
{{- if and (kindIs "map" $policy.checks) (eq (toString (get $policy.checks "timer-running")) "rearm") (not .Values.reconcile.enabled) }}
{{- fail "the policy has timer-running: rearm. Set reconcile.enabled=true, or choose another action" }}
{{- end }}
{{- end -}}

{{/* A rule for a namespace whose pods are not sent would do nothing, and so would the reverse. */}}
{{- define "reprieve.refuseUnsentNamespaces" -}}
{{- $policy := include "reprieve.policyText" . | fromYaml -}}
{{- $named := list -}}
{{- range include "reprieve.mapsIn" $policy.rules | fromJsonArray }}
{{- if and (kindIs "map" .match) (kindIs "slice" .match.namespaces) }}{{ $named = concat $named .match.namespaces }}{{ end }}
{{- end }}
{{- $exempt := ternary $policy.exemptNamespaces (list "kube-system") (kindIs "slice" $policy.exemptNamespaces) -}}
{{- range $name := include "reprieve.excludedNamespaces" . | fromJsonArray }}
{{- $isExempt := false }}
{{- range $exempt }}
{{- if regexMatch (printf "^%s$" (toString . | regexQuoteMeta | replace "\\*" ".*")) $name }}{{ $isExempt = true }}{{ end }}
{{- end }}
{{- if and (eq $name "kube-system") $.Values.webhook.kubeSystem }}
{{- if and $isExempt (not $.Values.existingPolicyConfigMap) }}
{{- fail "webhook.kubeSystem is on, but the policy exempts kube-system. Set the policy's exemptNamespaces to a list without it" }}
{{- end }}
{{- else if and (has $name $named) (not $isExempt) }}
{{- $remedy := "Take it out of that rule" }}
{{- if eq $name "kube-system" }}{{ $remedy = "Set webhook.kubeSystem=true" }}{{ end }}
{{- if has $name $.Values.webhook.excludeNamespaces }}{{ $remedy = "Take it out of webhook.excludeNamespaces, or out of that rule" }}{{ end }}
{{- fail (printf "a rule of the policy names %s, but its pods are not sent to Reprieve. %s" $name $remedy) }}
{{- end }}
{{- end }}
{{- end -}}
