{{- if .Values.console }}
{{- $this := dict "root" . "name" "console" }}
{{- $keys := list "redis-url" "api-key" }}
{{- $defaults := dict
  "FANFARE_DM_URL" (include "fanfare.url" (dict "root" . "name" "dm-api"))
  "FANFARE_COUNTER_URL" (include "fanfare.url" (dict "root" . "name" "counter-service")) }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  {{- include "fanfare.pod" . | nindent 2 }}
  terminationGracePeriodSeconds: 1
  containers:
    - command: [sleep, infinity]
      {{- include "fanfare.container" (merge (dict "defaults" $defaults "env" dict "secrets" $keys "optional" $keys) $this) | nindent 6 }}
      resources:
        requests: { cpu: 10m, memory: 64Mi }
        limits: { memory: 512Mi }
{{- end }}
