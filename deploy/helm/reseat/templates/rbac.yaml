{{/* A Role, or without `namespace` a ClusterRole, and its binding. Takes `root`, `name`, `namespace` and `rules`, and optionally `account` and `annotations`. */}}
{{- define "reseat.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (not .namespace) }}
{{- $metadata := include "reseat.metadata" (dict "root" .root "name" .name "namespace" .namespace "clusterWide" (not .namespace) "annotations" .annotations) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account | default (include "reseat.account" .root) }}, namespace: {{ include "reseat.namespace" .root }}}
{{- end }}

{{- define "reseat.clusterRules" -}}
{{- $text := include "reseat.policy" . }}
{{- $isUnseen := not $text }}
- {apiGroups: [""], resources: [pods, nodes, namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas, limitranges], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses, podgroups], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
- {apiGroups: [apps], resources: [deployments, statefulsets, replicasets], verbs: [list, watch]}
{{- if or $isUnseen (regexMatch "nodeFit|maxUsage|RelieveHotNodes" $text) (include "reseat.mayMove" .) (include "reseat.mayTaint" .) }}
- {apiGroups: [storage.k8s.io], resources: [csinodes, csidrivers, csistoragecapacities, storageclasses], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list, watch]}
{{- end }}
{{- if or (include "reseat.ownConfigMap" .) (.Values.moves).enabled (contains "MakeRoomForPendingPods" $text) }}
- {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch]}
{{- end }}
{{- $packs := or (include "reseat.taints" .) (and (include "reseat.steers" .) (contains "HighNodeUtilization" $text)) }}
{{- if or (include "reseat.ownConfigMap" .) $packs (regexMatch "KubernetesMetrics|metricsCollector|maxUsage|RelieveHotNodes" $text) }}
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
{{- end }}
{{- if (.Values.kubeDescheduler).enabled }}
- {apiGroups: [config.openshift.io], resources: [schedulers], resourceNames: [cluster], verbs: [list, watch]}
- {apiGroups: [route.openshift.io], resources: [routes], resourceNames: [prometheus-k8s], verbs: [list, watch]}
- {apiGroups: [monitoring.coreos.com], resources: [prometheuses/api], resourceNames: [k8s], verbs: [get, create]}
{{- end }}
{{- if or (.Values.kubeDescheduler).kubeVirt (contains "KubevirtMigrationAware" $text) }}
- {apiGroups: [kubevirt.io], resources: [virtualmachineinstances, virtualmachineinstancemigrations], verbs: [list, watch]}
{{- end }}
{{- if or (.Values.kubeDescheduler).kubeVirt (include "reseat.mayTaint" .) }}
- {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
{{- end }}
{{- range .Values.rbac.extraRules }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* RBAC cannot tie `create` to a name. Takes `group`, `resource` and `name`. */}}
{{- define "reseat.ownObjectRules" -}}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [create]}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], resourceNames: [{{ .name }}], verbs: [get, update]}
{{- end }}

{{- define "reseat.resourceRules" -}}
- {apiGroups: [operator.openshift.io], resources: [kubedeschedulers], verbs: [list, watch]}
- {apiGroups: [operator.openshift.io], resources: [kubedeschedulers/status], verbs: [patch]}
{{- end }}

{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
{{ include "reseat.metadata" (dict "root" . "name" (include "reseat.account" .) "annotations" .Values.serviceAccount.annotations) }}
{{- if hasKey .Values.serviceAccount "automountServiceAccountToken" }}
automountServiceAccountToken: {{ .Values.serviceAccount.automountServiceAccountToken }}
{{- end }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $name := include "reseat.fullname" . }}
{{- $retained := include "reseat.retained" . }}
{{ include "reseat.role" (dict "root" . "name" $name "annotations" (and $retained (dict "reseat.dev/retained" $retained)) "rules" (include "reseat.clusterRules" .)) }}
{{- $history := include "reseat.ownObjectRules" (dict "group" "" "resource" "configmaps" "name" (printf "%s-history" $name)) }}
{{- $history = printf "%s\n- {apiGroups: [\"\"], resources: [configmaps], resourceNames: [%s-moves], verbs: [get]}" $history $name }}
{{ include "reseat.role" (dict "root" . "name" (printf "%s-history" $name) "namespace" (include "reseat.namespace" .) "rules" $history) }}
{{- with include "reseat.lease" . }}
{{- $rules := include "reseat.ownObjectRules" (dict "group" "coordination.k8s.io" "resource" "leases" "name" (fromJson .).name) }}
{{ include "reseat.role" (dict "root" $ "name" (printf "%s-lease" $name) "namespace" (fromJson .).namespace "rules" $rules) }}
{{- end }}
{{- if (.Values.kubeDescheduler).enabled }}
{{ include "reseat.role" (dict "root" . "name" (printf "%s-resource" $name) "namespace" (include "reseat.resourceNamespace" .) "rules" (include "reseat.resourceRules" .)) }}
{{- end }}
{{- $policy := include "reseat.policy" . | fromYaml }}
{{- $secrets := .Values.rbac.secrets | default list }}
{{- range $policy.metricsProviders }}
{{- $secrets = append $secrets (dig "prometheus" "authToken" "secretReference" nil .) }}
{{- end }}
{{- range ($policy.reseat).plugins }}
{{- $secrets = append $secrets .pullSecret }}
{{- end }}
{{- $placed := list }}
{{- range compact $secrets }}
{{- $placed = append $placed (dict "name" .name "namespace" (.namespace | default (include "reseat.namespace" $))) }}
{{- end }}
{{- range uniq $placed }}
{{- $rules := printf "- {apiGroups: [\"\"], resources: [secrets], resourceNames: [%q], verbs: [get]}" .name }}
{{ include "reseat.role" (dict "root" $ "name" (printf "%s-secret-%s" $name .name) "namespace" .namespace "rules" $rules) }}
{{- end }}
{{- end }}
