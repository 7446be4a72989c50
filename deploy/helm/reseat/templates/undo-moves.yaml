{{- /* It runs once the release has gone, when reseat has lost its rights and can begin no further move. */}}
{{- define "reseat.undoRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch{{ if include "reseat.mayTaint" . }}, get, patch{{ end }}]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [apps], resources: [deployments, replicasets], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ include "reseat.webhook" . }}], verbs: [delete]}
{{- if include "reseat.mayMakePlaceholders" . }}
- {apiGroups: [apps], resources: [deployments], verbs: [delete]}
{{- end }}
{{- end }}

{{- if and (or (include "reseat.mayMove" .) (include "reseat.mayTaint" .)) .Values.rbac.create }}
{{- $release := include "reseat.fullname" . }}
{{- $name := printf "%s-undo" $release }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $journal := printf "- {apiGroups: [\"\"], resources: [configmaps], resourceNames: [%s-moves], verbs: [delete]}" $release }}
apiVersion: v1
kind: ServiceAccount
{{ include "reseat.metadata" (dict "root" . "name" $name "annotations" $hook) }}
{{ include "reseat.narrowPods" (dict "root" . "name" $name "account" $name "annotations" $hook) }}
{{ include "reseat.narrowNodes" (dict "root" . "name" (printf "%s-nodes" $name) "account" $name "annotations" $hook) }}
{{- if include "reseat.mayMakePlaceholders" . }}
{{ include "reseat.narrowDeployments" (dict "root" . "name" (printf "%s-placeholders" $name) "account" $name "annotations" $hook) }}
{{- end }}
{{ include "reseat.role" (dict "root" . "name" $name "account" $name "annotations" $hook "rules" (include "reseat.undoRules" .)) }}
{{ include "reseat.role" (dict "root" . "name" $name "account" $name "annotations" $hook "namespace" (include "reseat.namespace" .) "rules" $journal) }}
---
apiVersion: batch/v1
kind: Job
{{ include "reseat.metadata" (dict "root" . "name" $name "annotations" (merge (dict "helm.sh/hook-weight" "1") $hook)) }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{ .Values.podLabels | default dict | toJson }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      serviceAccountName: {{ $name }}
      restartPolicy: Never
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- include "reseat.runtime" . | nindent 6 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      containers:
        - name: undo-moves
          image: {{ include "reseat.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          terminationMessagePolicy: FallbackToLogsOnError
          args: [undo-moves, --own-namespace={{ include "reseat.namespace" . }}, --history-name={{ $release }}-history]
          {{- range $key, $value := pick .Values "command" "resources" "securityContext" }}
          {{ $key }}: {{ toJson $value }}
          {{- end }}
{{- end }}
