{{- if and (eq (include "reseat.kind" .) "Deployment") (or (.Values.service).enabled (.Values.serviceMonitor).enabled) }}
apiVersion: v1
kind: Service
{{ include "reseat.metadata" (dict "root" .) }}
spec:
  clusterIP: None
  # A stale cache makes the pod unready, and that is when its metrics matter.
  publishNotReadyAddresses: true
  {{- range $key, $value := pick .Values.service "ipFamilyPolicy" "ipFamilies" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  selector: {{- include "reseat.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, port: 10258, targetPort: {{ include "reseat.port" . }}, protocol: TCP}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: {{ .apiVersion }}
kind: ServiceMonitor
{{ include "reseat.metadata" (dict "root" $ "namespace" .namespace "labels" .additionalLabels) }}
spec:
  jobLabel: jobLabel
  namespaceSelector:
    matchNames: [{{ include "reseat.namespace" $ }}]
  selector:
    matchLabels: {{- include "reseat.selector" $ | nindent 6 }}
  endpoints:
    - port: http-metrics
      scheme: https
      honorLabels: {{ ternary .honorLabels true (hasKey . "honorLabels") }}
      tlsConfig:
        insecureSkipVerify: {{ .insecureSkipVerify }}
        {{- with .serverName }}
        serverName: {{ quote . }}
        {{- end }}
      {{- range $key, $value := pick . "interval" "metricRelabelings" "relabelings" }}
      {{- if $value }}
      {{ $key }}: {{ tpl (toJson $value) $ }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $key, $file := dict "alerts" "alerts" "load" "load-rules" }}
{{- if get ($.Values.prometheusRule | default dict) $key }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "reseat.metadata" (dict "root" $ "name" (printf "%s-%s" (include "reseat.fullname" $) $key) "labels" ($.Values.prometheusRule).additionalLabels) }}
spec: {{- $.Files.Get (printf "files/%s.yaml" $file) | nindent 2 }}
{{- end }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "reseat.metadata" (dict "root" . "name" (printf "%s-dashboard" (include "reseat.fullname" .)) "labels" (dict "grafana_dashboard" "1")) }}
data:
  reseat.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
