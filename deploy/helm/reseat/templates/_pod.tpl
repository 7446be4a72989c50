{{- define "reseat.args" -}}
{{- if .Values.kubeDescheduler.enabled }}
- --watch-resource
- --resource-namespace={{ include "reseat.resourceNamespace" . }}
{{- else }}
- --policy-config-file=/policy-dir/policy.yaml
{{- if eq .Values.kind "Deployment" }}
- --descheduling-interval={{ .Values.deschedulingInterval }}
{{- end }}
{{- end }}
- --history-name={{ include "reseat.fullname" . }}-history
{{- if include "reseat.steers" . }}
- --webhook-service={{ include "reseat.namespace" . }}/{{ include "reseat.fullname" . }}-moves
{{- end }}
{{- with include "reseat.lease" . }}
- --leader-elect=true
- --leader-elect-resource-name={{ (fromJson .).name }}
- --leader-elect-resource-namespace={{ (fromJson .).namespace }}
{{- range $key, $value := pick ($.Values.leaderElection | default dict) "leaseDuration" "renewDeadline" "retryPeriod" "resourceLock" }}
- --leader-elect-{{ kebabcase $key }}={{ $value }}
{{- end }}
{{- end }}
{{- range $key, $value := .Values.cmdOptions }}
- {{ ternary (printf "--%s" $key) (printf "--%s=%v" $key $value) (kindIs "invalid" $value) | quote }}
{{- end }}
{{- end }}

{{/* The policy has no checksum here: reseat loads a changed one by itself. */}}
{{- define "reseat.pod" -}}
{{- $repeats := eq (include "reseat.kind" .) "Deployment" -}}
metadata:
  labels: {{ merge (include "reseat.selector" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
  annotations: {{ .Values.podAnnotations | default dict | toJson }}
spec:
  serviceAccountName: {{ include "reseat.account" . }}
  restartPolicy: {{ ternary "Always" "Never" $repeats }}
  securityContext: {{ toJson .Values.podSecurityContext }}
  {{- range $key, $value := pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" "dnsConfig" "initContainers" "automountServiceAccountToken" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  containers:
    - name: reseat
      image: {{ include "reseat.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: {{- include "reseat.args" . | trim | nindent 8 }}
      workingDir: /policy-dir
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: RESEAT_CACHE_DIR, value: /cache/reseat}
      {{- range $key, $value := pick .Values "command" "ports" "livenessProbe" "resources" "securityContext" }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- if $repeats }}
      readinessProbe: {{ toJson .Values.readinessProbe }}
      {{- end }}
      volumeMounts:
        - {name: policy-volume, mountPath: /policy-dir, readOnly: true}
        - {name: cache, mountPath: /cache}
        {{- range .Values.extraServiceAccountVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: policy-volume
      projected:
        sources:
          {{- range prepend (.Values.plugins.configMaps | default list) (include "reseat.fullname" .) }}
          - configMap: {name: {{ quote . }}}
          {{- end }}
    - {name: cache, emptyDir: {}}
    {{- range .Values.extraServiceAccountVolumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{- define "reseat.job" -}}
# A retry would be a second cycle, with limits of its own.
backoffLimit: 0
{{- range $key, $value := pick .Values "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
{{ $key }}: {{ toJson $value }}
{{- end }}
template: {{- include "reseat.pod" . | nindent 2 }}
{{- end }}
