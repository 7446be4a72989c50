{{- define "reseat.args" -}}
{{- if (.Values.kubeDescheduler).enabled }}
- --watch-resource
- --resource-namespace={{ include "reseat.resourceNamespace" . }}
{{- else }}
- --policy-config-file=/policy-dir/policy.yaml
{{- if eq (include "reseat.kind" .) "Deployment" }}
- --descheduling-interval={{ .Values.deschedulingInterval }}
{{- end }}
{{- end }}
- --history-name={{ include "reseat.fullname" . }}-history
{{- if include "reseat.isCalled" . }}
- --webhook-service={{ include "reseat.namespace" . }}/{{ include "reseat.fullname" . }}-moves
{{- end }}
{{- with include "reseat.lease" . }}
- --leader-elect=true
- --leader-elect-resource-name={{ (fromJson .).name }}
- --leader-elect-resource-namespace={{ (fromJson .).namespace }}
{{- $election := pick ($.Values.leaderElection | default dict) "leaseDuration" "renewDeadline" "retryPeriod" "resourceLock" }}
{{- /* A drain waits while there is no leader, and upstream's lease lasts over two minutes. */}}
{{- if and (include "reseat.drains" $) (not (omit $election "resourceLock")) }}
{{- $election = merge $election (dict "leaseDuration" "15s" "renewDeadline" "10s" "retryPeriod" "2s") }}
{{- end }}
{{- range $key, $value := $election }}
- --leader-elect-{{ kebabcase $key }}={{ $value }}
{{- end }}
{{- end }}
{{- range $index, $_ := (.Values.plugins).keys }}
- --plugin-key=env://RESEAT_PLUGIN_KEY_{{ $index }}
{{- end }}
{{- range $key, $value := .Values.cmdOptions }}
- {{ ternary (printf "--%s" $key) (printf "--%s=%v" $key $value) (kindIs "invalid" $value) | quote }}
{{- end }}
{{- end }}

{{/* Whether external plugins may be loaded. Otherwise the pod has no cache, since kubectl does not drain one with an emptyDir. */}}
{{- define "reseat.hasCache" -}}
{{- $policy := include "reseat.policy" . | fromYaml -}}
{{- $wanted := or (not $policy) (.Values.plugins).cacheVolume (.Values.plugins).compileMemory (.Values.cmdOptions).plugin -}}
{{- range ($policy.reseat).plugins }}{{ $wanted = or $wanted .source }}{{ end -}}
{{- if $wanted }}true{{ end -}}
{{- end }}

{{/* Takes `root`, `configMap` (the chart's own, or nothing) and `cache` (a volume's source). */}}
{{- define "reseat.volumes" -}}
- name: policy-volume
  projected:
    sources:
      {{- range concat (list (include "reseat.ownConfigMap" .root) .configMap) ((.root.Values.plugins).configMaps | default list) | compact }}
      - configMap: {name: {{ quote . }}}
      {{- end }}
{{- if include "reseat.hasCache" .root }}
- {{ merge (dict "name" "cache") .cache | toJson }}
{{- end }}
{{- range .root.Values.extraServiceAccountVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* What the container of the pod and that of the check have in common. */}}
{{- define "reseat.container" -}}
image: {{ include "reseat.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
workingDir: /policy-dir
terminationMessagePolicy: FallbackToLogsOnError
env:
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
  - {name: RESEAT_CACHE_DIR, value: /cache/reseat}
  - {name: RESEAT_MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
  {{- /* In the pod's spec, out of the reach of whoever may edit the policy's ConfigMap. */}}
  {{- range $index, $key := (.Values.plugins).keys }}
  - {name: RESEAT_PLUGIN_KEY_{{ $index }}, value: {{ toJson $key }}}
  {{- end }}
{{- $settings := deepCopy (pick .Values "command" "resources" "securityContext") }}
{{- with .memory }}
{{- $settings = mergeOverwrite $settings (dict "resources" (dict "limits" (dict "memory" .))) }}
{{- end }}
{{- range $key, $value := $settings }}
{{ $key }}: {{ toJson $value }}
{{- end }}
volumeMounts:
  - {name: policy-volume, mountPath: /policy-dir, readOnly: true}
  {{- if include "reseat.hasCache" . }}
  - {name: cache, mountPath: /cache}
  {{- end }}
  {{- range .Values.extraServiceAccountVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* A container that loads the policy and its plugins, which compiles them into the cache, and ends. */}}
{{- define "reseat.checker" -}}
name: check
args:
  - --check
  {{- include "reseat.args" . | trim | nindent 2 }}
{{ include "reseat.container" (merge (dict "memory" (.Values.plugins).compileMemory) .) }}
{{- end }}

{{/* How every pod of the chart is scheduled and run. Upstream's values leave these empty or null. */}}
{{- define "reseat.runtime" -}}
{{- range $key, $value := pick .Values "schedulerName" "runtimeClassName" "hostUsers" }}
{{- if or $value (kindIs "bool" $value) }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "reseat.pod" -}}
{{- $repeats := eq (include "reseat.kind" .) "Deployment" -}}
{{- $cache := (.Values.plugins).cacheVolume -}}
{{- /* With the usual policy the kubelet would make each cached file group-writable, and reseat would not trust it. */ -}}
{{- $security := merge dict (.Values.podSecurityContext | default dict) (ternary (dict "fsGroup" 1000 "fsGroupChangePolicy" "OnRootMismatch") dict (not (empty $cache))) -}}
{{- /* A new pod has the new policy at once, where a running one waits for the kubelet to renew its volume. */ -}}
{{- $checksum := ternary (dict "checksum/config" (include "reseat.files" . | sha256sum)) dict $repeats -}}
{{- /* cluster-autoscaler would keep the node for the emptyDir's sake. */ -}}
{{- $disposable := ternary (dict "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes" "cache") dict (eq (include "reseat.hasCache" .) "true") -}}
metadata:
  labels: {{ merge (include "reseat.selector" . | fromYaml) (.Values.podLabels | default dict) | toJson }}
  annotations: {{ merge $checksum (.Values.podAnnotations | default dict) $disposable | toJson }}
spec:
  serviceAccountName: {{ include "reseat.account" . }}
  restartPolicy: {{ ternary "Always" "Never" $repeats }}
  securityContext: {{ toJson $security }}
  {{- include "reseat.runtime" . | nindent 2 }}
  {{- range $key, $value := pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "affinity" "tolerations" "dnsConfig" "automountServiceAccountToken" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- $first := .Values.initContainers | default list }}
  {{- if (.Values.plugins).compileMemory }}
  {{- if (.Values.kubeDescheduler).enabled }}{{ fail "plugins.compileMemory needs a policy file, and kubeDescheduler has none; raise resources.limits.memory instead" }}{{ end }}
  {{- $first = append $first (include "reseat.checker" . | fromYaml) }}
  {{- end }}
  {{- with $first }}
  initContainers: {{ toJson . }}
  {{- end }}
  {{- if .Values.topologySpreadConstraints }}
  topologySpreadConstraints: {{ toJson .Values.topologySpreadConstraints }}
  {{- else if include "reseat.drains" . }}
  {{- /* Unlike anti-affinity, this lets a replica be surged even where only one other node is open. */}}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: DoNotSchedule
      nodeTaintsPolicy: Honor
      matchLabelKeys: [pod-template-hash]
      labelSelector:
        matchLabels: {{- include "reseat.selector" . | nindent 10 }}
  {{- end }}
  containers:
    - name: {{ include "reseat.inheritedName" . | default "reseat" }}
      args: {{- include "reseat.args" . | trim | nindent 8 }}
      {{- include "reseat.container" . | nindent 6 }}
      {{- range $key, $value := pick .Values "ports" "livenessProbe" }}
      {{ $key }}: {{ include "reseat.onPort" (list $ $value) }}
      {{- end }}
      {{- if and $repeats .Values.readinessProbe }}
      readinessProbe: {{ include "reseat.onPort" (list . .Values.readinessProbe) }}
      {{- else if and $repeats (not (hasKey .Values "plugins")) (.Values.livenessProbe).httpGet }}
      {{- /* Upstream's values, reused. Without this probe a pod that cannot start would count as ready. */}}
      readinessProbe: {httpGet: {{ include "reseat.onPort" (list . (merge (dict "path" "/readyz") .Values.livenessProbe.httpGet)) }}, timeoutSeconds: 5}
      {{- end }}
  volumes: {{- include "reseat.volumes" (dict "root" . "configMap" (include "reseat.configMap" .) "cache" ($cache | default (dict "emptyDir" dict))) | nindent 4 }}
{{- end }}

{{- define "reseat.job" -}}
# A retry would be a second cycle, with limits of its own.
backoffLimit: 0
{{- range $key, $value := pick .Values "ttlSecondsAfterFinished" "activeDeadlineSeconds" }}
{{ $key }}: {{ toJson $value }}
{{- end }}
template: {{- include "reseat.pod" . | nindent 2 }}
{{- end }}
