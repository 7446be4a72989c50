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
{{- end }}

{{- define "reseat.journalRules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "reseat.fullname" . }}-moves], verbs: [get, update, delete]}
{{- if and (include "reseat.maySteer" .) (include "reseat.lease" .) }}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "reseat.fullname" . }}-moves], verbs: [get, update]}
{{- end }}
{{- end }}

{{- $name := printf "%s-moves" (include "reseat.fullname" .) }}
{{- if include "reseat.steers" . }}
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
{{- if and (include "reseat.mayMove" .) .Values.rbac.create }}
{{- $account := include "reseat.account" . }}
{{ include "reseat.narrowPods" (dict "root" . "name" (printf "%s-pods" $name) "account" $account) }}
{{- if include "reseat.maySteer" . }}
{{ include "reseat.admissionPolicy" (dict "root" . "name" (printf "%s-webhook" $name) "account" $account "group" "admissionregistration.k8s.io" "operations" (list "CREATE" "UPDATE") "resources" (list "mutatingwebhookconfigurations") "validations" (include "reseat.webhookValidations" .)) }}
{{- end }}
{{ include "reseat.role" (dict "root" . "name" $name "rules" (include "reseat.moveRules" .)) }}
{{ include "reseat.role" (dict "root" . "name" $name "namespace" (include "reseat.namespace" .) "rules" (include "reseat.journalRules" .)) }}
{{- end }}
{{- if and (include "reseat.mayTaint" .) .Values.rbac.create }}
{{ include "reseat.narrowNodes" (dict "root" . "name" (printf "%s-nodes" $name) "account" (include "reseat.account" .)) }}
{{- end }}
