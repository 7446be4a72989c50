{{- define "reseat.moveRules" -}}
- {apiGroups: [""], resources: [pods], verbs: [patch]}
{{- if include "reseat.maySurge" . }}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
{{- end }}
{{- if include "reseat.maySteer" . }}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ include "reseat.webhook" . }}], verbs: [get, update, delete]}
{{- end }}
{{- if include "reseat.drains" . }}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [{{ include "reseat.webhook" . }}], verbs: [get, update]}
{{- end }}
{{- if include "reseat.mayMakePlaceholders" . }}
- {apiGroups: [apps], resources: [deployments], verbs: [create, delete]}
{{- end }}
{{- end }}

{{- define "reseat.journalRules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "reseat.fullname" . }}-moves], verbs: [get, update, delete]}
{{- if and (or (include "reseat.maySteer" .) (include "reseat.drains" .)) (include "reseat.lease" .) }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "reseat.fullname" . }}-moves], verbs: [get, update]}
{{- end }}
{{- end }}

{{- $name := printf "%s-moves" (include "reseat.fullname" .) }}
{{- if include "reseat.isCalled" . }}
{{- $port := include "reseat.port" . }}
apiVersion: v1
kind: Service
{{ include "reseat.metadata" (dict "root" . "name" $name) }}
spec:
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - {name: https-webhook, port: {{ $port }}, targetPort: {{ $port }}, protocol: TCP}
{{- if include "reseat.lease" . }}
---
# The leader puts the webhook's certificate here. It exists already so that reseat need not create Secrets.
apiVersion: v1
kind: Secret
{{ include "reseat.metadata" (dict "root" . "name" $name) }}
type: Opaque
{{- end }}
{{- end }}
{{- if include "reseat.drains" . }}
---
# The leader puts the webhook here. It is the release's, since a leader that stops leaves it for the next.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "reseat.metadata" (dict "root" . "name" (include "reseat.webhook" .) "clusterWide" true) }}
{{- end }}
{{- if and (include "reseat.mayMove" .) .Values.rbac.create }}
{{- $account := include "reseat.account" . }}
{{ include "reseat.narrowPods" (dict "root" . "name" (printf "%s-pods" $name) "account" $account) }}
{{- if include "reseat.maySteer" . }}
{{ include "reseat.admissionPolicy" (dict "root" . "name" (printf "%s-webhook" $name) "account" $account "group" "admissionregistration.k8s.io" "operations" (list "CREATE" "UPDATE") "resources" (list "mutatingwebhookconfigurations") "validations" (include "reseat.webhookValidations" .)) }}
{{- end }}
{{- if include "reseat.drains" . }}
{{ include "reseat.admissionPolicy" (dict "root" . "name" (printf "%s-drains" $name) "account" $account "group" "admissionregistration.k8s.io" "operations" (list "CREATE" "UPDATE") "resources" (list "validatingwebhookconfigurations") "validations" (include "reseat.drainValidations" .)) }}
{{- end }}
{{- if include "reseat.mayMakePlaceholders" . }}
{{ include "reseat.narrowDeployments" (dict "root" . "name" (printf "%s-placeholders" $name) "account" $account) }}
{{- end }}
{{ include "reseat.role" (dict "root" . "name" $name "rules" (include "reseat.moveRules" .)) }}
{{ include "reseat.role" (dict "root" . "name" $name "namespace" (include "reseat.namespace" .) "rules" (include "reseat.journalRules" .)) }}
{{- end }}
{{- if and (include "reseat.mayTaint" .) .Values.rbac.create }}
{{ include "reseat.narrowNodes" (dict "root" . "name" (printf "%s-nodes" $name) "account" (include "reseat.account" .)) }}
{{- end }}
