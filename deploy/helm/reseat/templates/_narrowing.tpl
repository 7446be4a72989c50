{{/* A policy and its binding that hold one account to some rules. Takes `root`, `name`, `account`, `annotations`, `operations`, `resources`, `group` and `validations`. */}}
{{- define "reseat.admissionPolicy" -}}
{{- $metadata := include "reseat.metadata" (dict "root" .root "name" .name "clusterWide" true "annotations" .annotations) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [{{ quote .group }}], apiVersions: [v1], operations: {{ toJson .operations }}, resources: {{ toJson .resources }}}
  matchConditions:
    - name: is-reseat
      expression: request.userInfo.username == 'system:serviceaccount:{{ include "reseat.namespace" .root }}:{{ .account }}'
  {{- .validations | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
{{- end }}

{{/* CEL: two maps differ in no key but those listed. Takes the two expressions and the list. */}}
{{- define "reseat.sameBut" -}}
{{- $new := index . 0 }}{{ $old := index . 1 }}{{ $free := toJson (index . 2) -}}
{{ $new }}.all(key, key in {{ $free }} || (key in {{ $old }} && {{ $new }}[key] == {{ $old }}[key])) && {{ $old }}.all(key, key in {{ $free }} || key in {{ $new }})
{{- end }}

{{- define "reseat.podValidations" -}}
variables:
  {{- range $side, $object := dict "new" "object" "old" "oldObject" }}
  - {name: {{ $side }}, expression: "dyn({{ $object }})"}
  - {name: {{ $side }}Annotations, expression: "dyn({{ $object }}.metadata.?annotations.orValue({}))"}
  - {name: {{ $side }}Owners, expression: "dyn({{ $object }}.metadata.?ownerReferences.orValue([]))"}
  - {name: {{ $side }}Mark, expression: "{{ $object }}.metadata.?annotations[?'reseat.dev/move'].orValue('')"}
  - {name: {{ $side }}Cost, expression: "{{ $object }}.metadata.?annotations[?'controller.kubernetes.io/pod-deletion-cost'].orValue('')"}
  - {name: {{ $side }}Gates, expression: "dyn({{ $object }}.spec.?schedulingGates.orValue([]))"}
  {{- end }}
validations:
  - message: reseat may only remove its own scheduling gate from a pod's spec
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.spec" "variables.old.spec" (list "schedulingGates")) }}
      && variables.oldGates.all(gate, gate.name == 'reseat.dev/steer' || gate in variables.newGates)
  - message: reseat may only change a pod's owners and its own annotations, and lower its deletion cost
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.metadata" "variables.old.metadata" (list "annotations" "ownerReferences" "managedFields" "generation" "resourceVersion")) }}
      && {{ include "reseat.sameBut" (list "variables.newAnnotations" "variables.oldAnnotations" (list "reseat.dev/move" "reseat.dev/move-request" "controller.kubernetes.io/pod-deletion-cost")) }}
      && (variables.newMark in ['', variables.oldMark] || variables.newMark.contains('"started"'))
      && variables.newCost in [variables.oldCost, '-2147483647']
  {{- /* The collector deletes a pod whose owners have all gone. So the ReplicaSet's reference never goes, and never changes its UID. */}}
  - message: reseat may only make a pod's Deployment its controller beside its ReplicaSet, and take that back
    expression: >-
      variables.oldOwners.all(old, old in variables.newOwners
        || (old.kind == 'ReplicaSet' && variables.newOwners.exists(new, [new.apiVersion, new.kind, new.name, new.uid] == [old.apiVersion, old.kind, old.name, old.uid]))
        || (old.kind == 'Deployment' && variables.oldMark != ''
          && variables.oldOwners.exists(kept, kept.kind == 'ReplicaSet') && variables.newOwners.exists(new, new.kind == 'ReplicaSet')))
      && variables.newOwners.all(new, new in variables.oldOwners
        || (new.kind == 'ReplicaSet' && variables.oldOwners.exists(old, old.kind == 'ReplicaSet' && old.uid == new.uid))
        || (new.kind == 'Deployment' && variables.oldOwners.exists(old, old.kind == 'ReplicaSet' && old.name.startsWith(new.name + '-')))
        {{- if include "reseat.mayMakePlaceholders" . }}
        || (new.kind == 'Deployment' && new.name == 'reseat-placeholder-' + variables.old.metadata.uid && variables.oldOwners.exists(old, old.kind == 'ReplicaSet'))
        {{- end }}
        || (new.kind == 'ReplicaSet' && variables.oldMark != '' && !variables.oldMark.contains('"started"')
          && variables.oldOwners.all(old, old.kind == 'Deployment' && new.name.startsWith(old.name + '-'))))
  - message: reseat may only nominate a node in a pod's status
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.status" "variables.old.status" (list "nominatedNodeName")) }}
{{- end }}

{{/* OpenShift wants `delete` of whoever changes a pod's owners, and a dry run needs `create`. Neither may be used. */}}
{{- define "reseat.keepPods" -}}
validations:
  - message: reseat may only evict pods, and create one as a dry run
    expression: request.operation == 'CREATE' && request.dryRun
{{- end }}

{{- define "reseat.webhookValidations" -}}
validations:
  - message: reseat may only register its own Service, for new pods and its probe, failing open
    expression: >-
      object.metadata.name == '{{ include "reseat.webhook" . }}' && object.?webhooks.orValue([]).all(webhook,
        webhook.failurePolicy == 'Ignore' && has(webhook.clientConfig.service)
        && webhook.clientConfig.service.namespace == '{{ include "reseat.namespace" . }}'
        && webhook.clientConfig.service.name == '{{ include "reseat.fullname" . }}-moves'
        && webhook.rules.all(rule, rule.operations == ['CREATE'] && rule.resources in [['pods'], ['configmaps']]))
  - message: reseat may only register two webhooks, which are called once and for at most 3 seconds
    expression: >-
      size(object.?webhooks.orValue([])) <= 2
      && object.?webhooks.orValue([]).all(webhook, webhook.timeoutSeconds <= 3 && webhook.reinvocationPolicy == 'Never')
  - message: reseat may only be called for its probe in its own namespace, and for the pods of owners that it lists
    expression: >-
      object.?webhooks.orValue([]).all(webhook, webhook.rules.all(rule, rule.resources == ['configmaps']
        ? webhook.?namespaceSelector.?matchLabels[?'kubernetes.io/metadata.name'].orValue('') == '{{ include "reseat.namespace" . }}'
          && webhook.?objectSelector.?matchLabels[?'reseat.dev/probe'].hasValue()
        : webhook.?matchConditions.orValue([]).exists(condition, condition.expression.matches(
          r'^object[.]metadata[.][?]ownerReferences[.]orValue[(]\[\][)][.]exists[(]owner, owner[.]uid in \[(,?"([^"\\]|\\.)*")+\][)]$'))))
{{- end }}

{{- define "reseat.drainValidations" -}}
validations:
  - message: reseat may only register its own Service, for evictions, failing open within 3 seconds
    expression: >-
      object.metadata.name == '{{ include "reseat.webhook" . }}' && size(object.?webhooks.orValue([])) <= 1
      && object.?webhooks.orValue([]).all(webhook,
        webhook.failurePolicy == 'Ignore' && webhook.timeoutSeconds <= 3 && has(webhook.clientConfig.service)
        && webhook.clientConfig.service.namespace == '{{ include "reseat.namespace" . }}'
        && webhook.clientConfig.service.name == '{{ include "reseat.fullname" . }}-moves'
        && webhook.rules.all(rule, rule.operations == ['CREATE'] && rule.resources == ['pods/eviction']))
{{- end }}

{{/* A placeholder runs nothing and claims nothing, and reseat cannot change one. */}}
{{- define "reseat.placeholderValidations" -}}
variables:
  - {name: it, expression: "request.operation == 'DELETE' ? oldObject : object"}
validations:
  - message: reseat may only create and delete a placeholder, which is paused and has no replicas
    expression: >-
      variables.it.metadata.name.startsWith('reseat-placeholder-')
      && variables.it.spec.?paused.orValue(false) && variables.it.spec.replicas == 0
      && variables.it.spec.selector.?matchLabels[?'reseat.dev/placeholder'].orValue('') == variables.it.metadata.name
{{- end }}

{{/* Takes `root`, `name`, `account` and `annotations`. */}}
{{- define "reseat.narrowDeployments" -}}
{{ include "reseat.admissionPolicy" (dict "root" .root "name" .name "account" .account "annotations" .annotations "group" "apps" "operations" (list "CREATE" "DELETE") "resources" (list "deployments") "validations" (include "reseat.placeholderValidations" .root)) }}
{{- end }}

{{/* Takes the same. */}}
{{- define "reseat.narrowPods" -}}
{{ include "reseat.admissionPolicy" (dict "root" .root "name" .name "account" .account "annotations" .annotations "group" "" "operations" (list "UPDATE") "resources" (list "pods" "pods/status") "validations" (include "reseat.podValidations" .root)) }}
{{ include "reseat.admissionPolicy" (dict "root" .root "name" (printf "%s-kept" .name) "account" .account "annotations" .annotations "group" "" "operations" (list "CREATE" "DELETE") "resources" (list "pods") "validations" (include "reseat.keepPods" .root)) }}
{{- end }}

{{- define "reseat.nodeValidations" -}}
variables:
  {{- range $side, $object := dict "new" "object" "old" "oldObject" }}
  - {name: {{ $side }}, expression: "dyn({{ $object }})"}
  - name: {{ $side }}Taints
    expression: >-
      dyn({{ $object }}.spec.?taints.orValue([])).filter(taint, taint.effect == 'NoExecute' || !(
        taint.key == 'status-taint.cluster-autoscaler.kubernetes.io/reseat'
        || taint.key.startsWith('nodeutilization.descheduler.openshift.io/')))
  {{- end }}
validations:
  - message: reseat may only change its own taints on a node
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.spec" "variables.old.spec" (list "taints")) }}
      && {{ include "reseat.sameBut" (list "variables.new.metadata" "variables.old.metadata" (list "managedFields" "resourceVersion")) }}
      && variables.newTaints == variables.oldTaints
{{- end }}

{{/* Takes the same. */}}
{{- define "reseat.narrowNodes" -}}
{{ include "reseat.admissionPolicy" (dict "root" .root "name" .name "account" .account "annotations" .annotations "group" "" "operations" (list "UPDATE") "resources" (list "nodes") "validations" (include "reseat.nodeValidations" .root)) }}
{{- end }}
