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
  - {name: {{ $side }}Gates, expression: "dyn({{ $object }}.spec.?schedulingGates.orValue([]))"}
  {{- end }}
validations:
  - message: reseat may only remove its own scheduling gate from a pod's spec
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.spec" "variables.old.spec" (list "schedulingGates")) }}
      && variables.oldGates.all(gate, gate.name == 'reseat.dev/steer' || gate in variables.newGates)
  - message: reseat may only change a pod's owner and its own annotation
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.metadata" "variables.old.metadata" (list "annotations" "ownerReferences" "managedFields" "generation" "resourceVersion")) }}
      && {{ include "reseat.sameBut" (list "variables.newAnnotations" "variables.oldAnnotations" (list "reseat.dev/move")) }}
  - message: reseat may only pass a pod from its ReplicaSet to its Deployment, and let go of it again
    expression: >-
      variables.newOwners.all(owner, owner in variables.oldOwners || (owner.kind == 'Deployment'
        && variables.oldOwners.exists(old, old.kind == 'ReplicaSet' && old.name.startsWith(owner.name + '-'))))
      && variables.oldOwners.all(owner, owner in variables.newOwners
        || (owner.kind == 'ReplicaSet' && variables.newOwners.exists(new, new.kind == 'Deployment'))
        || (owner.kind == 'Deployment' && 'reseat.dev/move' in variables.oldAnnotations))
  - message: reseat may only nominate a node in a pod's status
    expression: >-
      {{ include "reseat.sameBut" (list "variables.new.status" "variables.old.status" (list "nominatedNodeName")) }}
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
{{- end }}

{{/* Takes `root`, `name`, `account` and `annotations`. */}}
{{- define "reseat.narrowPods" -}}
{{ include "reseat.admissionPolicy" (dict "root" .root "name" .name "account" .account "annotations" .annotations "group" "" "operations" (list "UPDATE") "resources" (list "pods" "pods/status") "validations" (include "reseat.podValidations" .root)) }}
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
