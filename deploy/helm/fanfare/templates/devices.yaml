{{- if (.Values.devices).enabled }}
{{- if not (get .Values.services "dm-api").enabled }}
  {{- fail "devices.enabled needs services.dm-api.enabled, since dm-api serves the device port" }}
{{- end }}
{{- if not (or .Values.devices.tokenSecrets .Values.devices.jwksUrl) }}
  {{- fail "devices.enabled needs a way to check tokens: set devices.jwksUrl, or add token-secrets to the Secret and set devices.tokenSecrets=true" }}
{{- end }}
{{- $this := dict "root" . "name" "dm-api-devices" }}
{{- /* Apart from dm-api's own Service, so that exposing this one exposes no other port. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "fanfare.selector" (dict "root" . "name" "dm-api") | nindent 4 }}
  ports:
    - { name: devices, port: 80, targetPort: devices }
{{- with .Values.devices.ingress }}
{{- if .enabled }}
{{- /* Events must pass at once. Requests are small, and buffering them keeps slow senders at the proxy. */}}
{{- $settings := dict "proxy-http-version" "1.1" "proxy-buffering" "off" "proxy-request-buffering" "on" "proxy-read-timeout" "3600" }}
{{- $annotations := dict }}
{{- range $name, $value := $settings }}
  {{- $_ := set $annotations (print "nginx.ingress.kubernetes.io/" $name) $value }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
  annotations:
    {{- mergeOverwrite $annotations (.annotations | default dict) | toYaml | nindent 4 }}
spec:
  ingressClassName: {{ .className | default "nginx" | quote }}
  {{- if .tlsSecret }}
  tls:
    - { hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }
  {{- end }}
  rules:
    - host: {{ required "devices.ingress.host is needed" .host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "fanfare.name" $this | quote }}, port: { name: devices } }
{{- end }}
{{- end }}
{{- end }}
