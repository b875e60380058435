{{- $metadata := include "fanfare.metadata" (dict "root" . "name" "monitoring") | fromYaml }}
{{- $_ := merge $metadata.labels .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: fanfare
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    - port: admin
      interval: 15s
      relabelings:
        - { sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_name], targetLabel: job, replacement: fanfare/$1 }
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "docs/operations/runbook.md" .Values.monitoring.runbookUrl | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $_ := set $metadata.labels "grafana_dashboard" "1" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ toJson $metadata }}
data:
  fanfare.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
