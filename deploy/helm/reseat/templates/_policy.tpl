{{/* The ConfigMap with the key policy.yaml, if it is the user's own. Otherwise nothing. */}}
{{- define "reseat.ownConfigMap" -}}
{{- if not (.Values.kubeDescheduler).enabled -}}
{{ .Values.existingConfigMap | default (ternary "" (include "reseat.fullname" .) (not (empty .Values.deschedulerPolicy))) }}
{{- end -}}
{{- end }}

{{/* The ConfigMap that the chart makes for the policy and the plugins' files, if it makes one. */}}
{{- define "reseat.configMap" -}}
{{- if not (include "reseat.ownConfigMap" .) -}}
{{ include "reseat.fullname" . }}
{{- else if (.Values.plugins).files -}}
{{ include "reseat.fullname" . }}-plugins
{{- end -}}
{{- end }}

{{/* What that ConfigMap holds. */}}
{{- define "reseat.files" -}}
{{- with include "reseat.policy" . }}
data:
  policy.yaml: | {{- . | nindent 4 }}
{{- end }}
{{- with (.Values.plugins).files }}
binaryData: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The policy as YAML. Nothing if it comes from elsewhere. */}}
{{- define "reseat.policy" -}}
{{- if not (or (.Values.kubeDescheduler).enabled (include "reseat.ownConfigMap" .)) -}}
{{- $policy := deepCopy .Values.deschedulerPolicy -}}
{{- $version := .Values.deschedulerPolicyAPIVersion | default "descheduler/v1alpha1" -}}
{{- if hasSuffix "v1alpha1" $version -}}
{{- /* Helm merges the default profiles into a v1alpha1 policy, which has none. */ -}}
{{- $policy = omit $policy "profiles" -}}
{{- range $name, $params := .Files.Get "files/v1alpha1-params.yaml" | fromYaml -}}
{{- $strategy := get ($policy.strategies | default dict) $name -}}
{{- if and $strategy (not $strategy.params) }}{{ $_ := set $strategy "params" $params }}{{ end -}}
{{- end -}}
{{- else if $policy.strategies -}}
{{- fail "deschedulerPolicy has `strategies`, which only a v1alpha1 policy has. To run them, add `--set deschedulerPolicyAPIVersion=descheduler/v1alpha1`. Upstream's chart ignores them since 0.30 and runs `profiles`: to go on so, add `--set deschedulerPolicy.strategies=null`" -}}
{{- else -}}
{{- $policy = omit $policy "strategies" -}}
{{- end -}}
{{- if include "reseat.drains" . -}}
{{- $settings := $policy.reseat | default dict -}}
{{- $moves := $settings.moves | default dict -}}
{{- range list "steer" "surge" -}}
{{- if not (kindIs "bool" (get $moves .)) }}{{ $_ := set $moves . true }}{{ end -}}
{{- end -}}
{{- $_ := set $settings "moves" $moves -}}
{{- $_ := set $settings "drains" (set ($settings.drains | default dict) "enabled" true) -}}
{{- $_ := set $policy "reseat" $settings -}}
{{- end -}}
apiVersion: {{ $version }}
kind: DeschedulerPolicy
{{ tpl (toYaml $policy) . | trim }}
{{- end -}}
{{- end }}
