{{- /* GKE admits a pod of a critical class only in a namespace that has a quota for the class. */}}
{{- $class := .Values.priorityClassName | default "" }}
{{- if and (hasPrefix "system-" $class) (ne (include "reseat.namespace" .) "kube-system") (ne (toString .Values.priorityClassQuota) "false") }}
apiVersion: v1
kind: ResourceQuota
{{ include "reseat.metadata" (dict "root" .) }}
spec:
  # It counts the namespace's other critical pods too, and is not meant to limit them.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ $class }}]}
{{- end }}
