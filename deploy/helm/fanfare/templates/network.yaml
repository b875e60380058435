{{- range $name, $service := .Values.services }}
{{- if $service.enabled }}
{{- $this := dict "root" $ "name" $name }}
{{- $hasApi := include "fanfare.hasApi" $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "fanfare.selector" $this | nindent 4 }}
  ports:
    {{- if $hasApi }}
    - { name: http, port: 80, targetPort: http }
    {{- end }}
    - { name: admin, port: 9090, targetPort: admin }
{{- if $.Values.networkPolicy.enabled }}
{{- $clients := $.Values.networkPolicy.apiClients }}
{{- range eq $name "counter-service" | ternary (list "console" "like-graph-service") (list "console") }}
  {{- $labels := include "fanfare.selector" (dict "root" $ "name" .) | fromYaml }}
  {{- $clients = append $clients (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fanfare.selector" $this | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  ingress:
    {{- if $hasApi }}
    - { ports: [{ port: http }], from: {{ toJson $clients }} }
    {{- end }}
    {{- if and (include "fanfare.hasDevicePort" $this) $.Values.networkPolicy.deviceClients }}
    - { ports: [{ port: devices }], from: {{ toJson $.Values.networkPolicy.deviceClients }} }
    {{- end }}
    {{- with $.Values.networkPolicy.scrapers }}
    - { ports: [{ port: admin }], from: {{ toJson . }} }
    {{- end }}
{{- end }}
{{- end }}
{{- end }}
