{{- $kind := include "reseat.kind" . }}
{{- if eq $kind "Deployment" }}
apiVersion: apps/v1
kind: Deployment
{{ include "reseat.metadata" (dict "root" . "annotations" .Values.deploymentAnnotations) }}
spec:
  replicas: {{ include "reseat.replicas" . }}
  {{- if not (kindIs "invalid" .Values.revisionHistoryLimit) }}
  revisionHistoryLimit: {{ int .Values.revisionHistoryLimit }}
  {{- end }}
  {{- if not (include "reseat.lease" .) }}
  # Without a lease, the old and the new pod must not run together.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
  template: {{- include "reseat.pod" . | nindent 4 }}
{{- else if eq $kind "CronJob" }}
apiVersion: {{ .Values.cronJobApiVersion | default "batch/v1" }}
kind: CronJob
{{ include "reseat.metadata" (dict "root" . "annotations" .Values.cronJobAnnotations "labels" .Values.cronJobLabels) }}
spec:
  concurrencyPolicy: Forbid
  {{- range $key, $value := pick .Values "schedule" "suspend" "timeZone" "startingDeadlineSeconds" "successfulJobsHistoryLimit" "failedJobsHistoryLimit" }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  jobTemplate:
    metadata:
      labels: {{ .Values.jobLabels | default dict | toJson }}
      annotations: {{ .Values.jobAnnotations | default dict | toJson }}
    spec: {{- include "reseat.job" . | nindent 6 }}
{{- else }}
apiVersion: batch/v1
kind: Job
{{ include "reseat.metadata" (dict "root" . "annotations" .Values.jobAnnotations "labels" .Values.jobLabels) }}
spec: {{- include "reseat.job" . | nindent 2 }}
{{- end }}
{{- if and (or (.Values.podDisruptionBudget).enabled (include "reseat.drains" .)) (eq $kind "Deployment") }}
{{- $budget := .Values.podDisruptionBudget | default (dict "minAvailable" 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "reseat.metadata" (dict "root" . "annotations" $budget.annotations) }}
spec:
  {{- if $budget.maxUnavailable }}
  maxUnavailable: {{ $budget.maxUnavailable }}
  {{- else }}
  minAvailable: {{ $budget.minAvailable }}
  {{- end }}
  {{- /* A reseat that does not run must not hold a drain up. */}}
  {{- with $budget.unhealthyPodEvictionPolicy | default (and (include "reseat.drains" .) "AlwaysAllow") }}
  unhealthyPodEvictionPolicy: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- include "reseat.selector" . | nindent 6 }}
{{- end }}
