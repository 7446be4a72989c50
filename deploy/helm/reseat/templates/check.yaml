{{- /*
Loads the new flags, policy and plugins before anything is changed, so that a bad one fails the upgrade and the
running instance stays as it is. It has no account, and so cannot read a pull secret.
*/}}
{{- $policy := include "reseat.policy" . }}
{{- $wanted := .Values.checkPolicy }}
{{- if not (kindIs "bool" $wanted) }}
{{- /* The controller manager puts this ConfigMap in each namespace. Without one, the Job would never end. */}}
{{- $wanted = lookup "v1" "ConfigMap" (ternary "kube-system" .Release.Namespace (not (not .Values.rbac.create))) "kube-root-ca.crt" }}
{{- end }}
{{- if and $wanted $policy (not (contains "pullSecret" $policy)) }}
{{- $name := printf "%s-check" (include "reseat.fullname" .) }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" . "name" $name "annotations" $hook) }}
{{- include "reseat.files" . }}
---
apiVersion: batch/v1
kind: Job
{{ include "reseat.metadata" (dict "root" . "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-failed") $hook)) }}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {{ .Values.podLabels | default dict | toJson }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- include "reseat.runtime" . | nindent 6 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "dnsConfig" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      containers:
        - {{ include "reseat.checker" . | fromYaml | toJson }}
      volumes: {{- include "reseat.volumes" (dict "root" . "configMap" $name "cache" (dict "emptyDir" dict)) | nindent 8 }}
{{- end }}
