apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" .) }}
{{- if not .Values.kubeDescheduler.enabled }}
{{- $policy := .Values.deschedulerPolicy | default dict }}
data:
  policy.yaml: |
    apiVersion: {{ .Values.deschedulerPolicyAPIVersion }}
    kind: DeschedulerPolicy
    {{- /* Helm merges the default profiles into a v1alpha1 policy, which has none. */}}
    {{- ternary (omit $policy "profiles") $policy (hasSuffix "v1alpha1" .Values.deschedulerPolicyAPIVersion) | toYaml | nindent 4 }}
{{- end }}
{{- with .Values.plugins.files }}
binaryData: {{ toJson . }}
{{- end }}
{{- if and .Values.kubeDescheduler.enabled .Values.kubeDescheduler.crd }}
---
{{ .Files.Get "files/crd/kubedescheduler.yaml" }}
{{- end }}
