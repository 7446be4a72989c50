{{/*
Sections that upstream's chart lacks are read as `(.Values.section).key`: under --reuse-values the
defaults are those of the installed chart.
*/}}

{{/*
The name label of the release's workload, if that has the name that upstream's chart gave it. A selector cannot
be changed, and people's own rules match these labels. The answer is kept, as each lookup is a request.
*/}}
{{- define "reseat.inheritedName" -}}
{{- if not (hasKey . "inheritedName") -}}
{{- $_ := set . "inheritedName" "" -}}
{{- if .Release.IsUpgrade -}}
{{- $joined := ternary .Release.Name (printf "%s-descheduler" .Release.Name) (contains "descheduler" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- range $kind, $version := dict "Deployment" "apps/v1" "CronJob" "batch/v1" "Job" "batch/v1" -}}
{{- $labels := dig "metadata" "labels" dict (lookup $version $kind (include "reseat.namespace" $) $name) -}}
{{- if and (eq (get $labels "app.kubernetes.io/name") "descheduler") (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) -}}
{{- $_ := set $ "inheritedName" "descheduler" -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{ .inheritedName }}
{{- end }}

{{- define "reseat.name" -}}
{{ .Values.nameOverride | default (include "reseat.inheritedName" .) | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "reseat.fullname" -}}
{{- $name := include "reseat.name" . -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{ .Values.fullnameOverride | default $joined | trunc 52 | trimSuffix "-" }}
{{- end }}

{{- define "reseat.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "reseat.account" -}}
{{ .Values.serviceAccount.name | default (ternary (include "reseat.fullname" .) "default" (not (not .Values.serviceAccount.create))) }}
{{- end }}

{{- define "reseat.selector" -}}
app.kubernetes.io/name: {{ include "reseat.name" . }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{/* An object's metadata. Takes `root`, and optionally `name`, `namespace`, `clusterWide`, `labels` and `annotations`. */}}
{{- define "reseat.metadata" -}}
{{- $standard := dict "app.kubernetes.io/version" .root.Chart.AppVersion "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ .name | default (include "reseat.fullname" .root) }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default (include "reseat.namespace" .root) }}
  {{- end }}
  labels: {{ merge (include "reseat.selector" .root | fromYaml) (.labels | default dict) (.root.Values.commonLabels | default dict) $standard | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "reseat.kind" -}}
{{ if or (.Values.kubeDescheduler).enabled (include "reseat.drains" .) }}Deployment{{ else }}{{ .Values.kind }}{{ end }}
{{- end }}

{{/* "true" if drains are turned into moves; otherwise nothing. */}}
{{- define "reseat.drains" -}}
{{ if or (.Values.drains).enabled (((.Values.deschedulerPolicy | default dict).reseat).drains).enabled }}true{{ end }}
{{- end }}

{{/* With drains, one replica answers while the other's node is drained. */}}
{{- define "reseat.replicas" -}}
{{ if and (include "reseat.drains" .) (eq (int .Values.replicas) 1) }}2{{ else }}{{ .Values.replicas }}{{ end }}
{{- end }}

{{/* The Lease as JSON, or nothing without leader election. */}}
{{- define "reseat.lease" -}}
{{- $election := .Values.leaderElection | default dict -}}
{{- if and (eq (include "reseat.kind" .) "Deployment") (or $election.enabled (include "reseat.drains" .) (gt (int .Values.replicas) 1)) -}}
{{ dict "name" ($election.resourceName | default "descheduler") "namespace" ($election.resourceNamescape | default $election.resourceNamespace | default "kube-system") | toJson }}
{{- end -}}
{{- end }}

{{- define "reseat.resourceNamespace" -}}
{{ (.Values.kubeDescheduler).namespace | default (include "reseat.namespace" .) }}
{{- end }}

{{/* A values file for upstream's chart may name upstream's image, which lacks this chart's flags. */}}
{{- define "reseat.image" -}}
{{- $image := .Values.image -}}
{{- $hasUpstreamsTag := regexMatch "^v0[.][123][0-9][.][0-9]+(@|$)" (toString $image.tag) -}}
{{- if hasSuffix "descheduler/descheduler" $image.repository -}}
{{- fail (printf "image.repository is %s, which is upstream's image. Add `--set image.repository=REGISTRY/reseat%s`, with the registry where you keep reseat's" $image.repository (ternary ",image.tag=" "" (not (empty $image.tag)))) -}}
{{- else if $hasUpstreamsTag -}}
{{- fail (printf "image.tag is %s, which is a version of upstream. Add `--set image.tag=` for reseat's own" $image.tag) -}}
{{- end -}}
{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* "true" if the policy may steer, or surge; otherwise nothing. */}}
{{- define "reseat.steers" -}}
{{- $steer := (((.Values.deschedulerPolicy | default dict).reseat).moves).steer -}}
{{ if or $steer (.Values.moves).enabled (and (include "reseat.drains" .) (not (kindIs "bool" $steer))) }}true{{ end }}
{{- end }}

{{- define "reseat.surges" -}}
{{ if or (((.Values.deschedulerPolicy | default dict).reseat).moves).surge (.Values.moves).enabled (include "reseat.drains" .) }}true{{ end }}
{{- end }}

{{/* "true" if the policy surges ReplicaSets that have no Deployment; otherwise nothing. */}}
{{- define "reseat.placeholders" -}}
{{ if or (((.Values.deschedulerPolicy | default dict).reseat).moves).surgeReplicaSets (.Values.moves).surgeReplicaSets }}true{{ end }}
{{- end }}

{{/* "true" if the API server calls a webhook of reseat's; otherwise nothing. */}}
{{- define "reseat.isCalled" -}}
{{ or (include "reseat.steers" .) (include "reseat.drains" .) }}
{{- end }}

{{/* "true" if a strategy may have reseat taint nodes; otherwise nothing. */}}
{{- define "reseat.taints" -}}
{{- $text := toJson (.Values.deschedulerPolicy | default dict) -}}
{{ if or (contains "ConsolidateNodes" $text) (contains "MakeRoomForPendingPods" $text) (.Values.moves).enabled }}true{{ end }}
{{- end }}

{{/*
Those of "steers", "surges", "placeholders" and "taints" that the installed release has rights for, and the policy no longer asks for.
Helm takes rights away before the old pod has stopped, so they stay for this upgrade, and for later ones while a move or
a taint is left. The answer is kept, as each lookup is a request.
*/}}
{{- define "reseat.retained" -}}
{{- if not (hasKey . "retained") -}}
{{- $retained := list -}}
{{- if and .Release.IsUpgrade .Values.rbac.create (.Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy") -}}
{{- $name := include "reseat.fullname" . -}}
{{- $main := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" $name -}}
{{- $moves := (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-moves" $name)).rules | toJson -}}
{{- $had := dict "steers" (contains "pods/status" $moves) "surges" (regexMatch `resourcequotas|"verbs":\["delete"\]` $moves) "placeholders" (contains `"deployments"` $moves) "taints" (contains `"resources":["nodes"],"verbs":["get","patch"]` (toJson $main.rules)) -}}
{{- $before := dig "metadata" "annotations" "reseat.dev/retained" "" $main -}}
{{- $isLeft := and $before (or (lookup "v1" "ConfigMap" (include "reseat.namespace" .) (printf "%s-moves" $name))
  (contains "status-taint.cluster-autoscaler.kubernetes.io/reseat" (lookup "v1" "Node" "" "" | toJson))) -}}
{{- range $use, $_ := $had -}}
{{- if and (get $had $use) (not (include (printf "reseat.%s" $use) $)) (or $isLeft (not (contains $use $before))) -}}
{{- $retained = append $retained $use -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $_ := set . "retained" (join "," $retained) -}}
{{- end -}}
{{ .retained }}
{{- end }}

{{/* "true" if the account is to have the rights for that; otherwise nothing. */}}
{{- define "reseat.maySteer" -}}
{{ if or (include "reseat.steers" .) (contains "steers" (include "reseat.retained" .)) }}true{{ end }}
{{- end }}

{{- define "reseat.maySurge" -}}
{{ if or (include "reseat.surges" .) (contains "surges" (include "reseat.retained" .)) }}true{{ end }}
{{- end }}

{{- define "reseat.mayMakePlaceholders" -}}
{{ if or (include "reseat.placeholders" .) (contains "placeholders" (include "reseat.retained" .)) }}true{{ end }}
{{- end }}

{{- define "reseat.mayMove" -}}
{{ or (include "reseat.maySteer" .) (include "reseat.maySurge" .) }}
{{- end }}

{{- define "reseat.mayTaint" -}}
{{ if or (include "reseat.taints" .) (contains "taints" (include "reseat.retained" .)) }}true{{ end }}
{{- end }}

{{- define "reseat.port" -}}
{{ get (.Values.cmdOptions | default dict) "secure-port" | default 10258 }}
{{- end }}

{{/* JSON in which the usual port is the one that reseat listens on. Takes the root and a value. */}}
{{- define "reseat.onPort" -}}
{{ regexReplaceAll `("port"|"containerPort"):10258\b` (toJson (index . 1)) (printf "${1}:%s" (include "reseat.port" (index . 0))) }}
{{- end }}

{{/* The name that reseat gives both of its webhook configurations. */}}
{{- define "reseat.webhook" -}}
{{ include "reseat.fullname" . }}-moves.{{ include "reseat.namespace" . }}
{{- end }}
