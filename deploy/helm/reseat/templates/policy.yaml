{{- with include "reseat.configMap" . }}
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" $ "name" .) }}
{{- include "reseat.files" $ }}
{{- end }}
{{- if and (.Values.kubeDescheduler).enabled (.Values.kubeDescheduler).crd }}
---
{{ .Files.Get "files/crd/kubedescheduler.yaml" }}
{{- end }}
