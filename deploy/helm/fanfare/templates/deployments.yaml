{{- $caps := include "fanfare.maxReplicas" . | fromJson }}
{{- $anyAddress := .Values.ipv6 | default false | ternary "[::]" "0.0.0.0" }}
{{- $secrets := dict
  "dm-api" (list "api-keys" "api-key-names" "followers-token")
  "broadcast-planner" (list "followers-token" "webhook-url" "webhook-secret")
  "shard-writer" list
  "counter-service" (list "api-keys" "api-key-names" "redis-url" "counter-key")
  "like-graph-service" (list "api-keys" "api-key-names" "redis-url" "counter-key") }}
{{- /* Counters can be installed without likes, and then nothing needs a counter key. */}}
{{- $optional := dict "counter-service" (list "counter-key") }}
{{- range $name, $max := $caps }}
{{- $service := get $.Values.services $name }}
{{- $this := dict "root" $ "name" $name }}
{{- $defaults := dict
  "FANFARE_ADMIN_LISTEN" (print $anyAddress ":9090")
  "FANFARE_SHUTDOWN_DELAY" "0s"
  "FANFARE_SHUTDOWN_GRACE" (printf "%vs" $.Values.shutdown.grace) }}
{{- if include "fanfare.hasApi" $name }}
  {{- $_ := set $defaults "FANFARE_LISTEN" (print $anyAddress ":8080") }}
  {{- $_ := set $defaults "FANFARE_SHUTDOWN_DELAY" (printf "%vs" $.Values.shutdown.delay) }}
{{- end }}
{{- if eq $name "like-graph-service" }}
  {{- $_ := set $defaults "FANFARE_COUNTER_URL" (include "fanfare.url" (dict "root" $ "name" "counter-service")) }}
{{- end }}
{{- $keys := get $secrets $name }}
{{- if include "fanfare.hasDevicePort" $this }}
  {{- $devices := $.Values.devices }}
  {{- $_ := set $defaults "FANFARE_DEVICE_LISTEN" (print $anyAddress ":8081") }}
  {{- with $devices.audience }}{{ $_ := set $defaults "FANFARE_TOKEN_AUDIENCE" . }}{{ end }}
  {{- with $devices.jwksUrl }}{{ $_ := set $defaults "FANFARE_TOKEN_JWKS_URL" . }}{{ end }}
  {{- with $devices.origins }}{{ $_ := set $defaults "FANFARE_DEVICE_ORIGINS" (join "," .) }}{{ end }}
  {{- if $devices.tokenSecrets }}{{ $keys = append $keys "token-secrets" }}{{ end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  {{- if eq (int $max) (int $service.replicas) }}
  replicas: {{ $service.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  selector:
    matchLabels:
      {{- include "fanfare.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fanfare.labels" $this | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "fanfare.pod" $ | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.shutdown.delay $.Values.shutdown.grace 5 }}
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fanfare.selector" $this | nindent 14 }}
        {{- end }}
      containers:
        - command: [{{ $name }}]
          {{- include "fanfare.container" (merge (dict "defaults" $defaults "env" $service.env "secrets" $keys "optional" (get $optional $name)) $this) | nindent 10 }}
          ports:
            - { name: admin, containerPort: 9090 }
            {{- if include "fanfare.hasApi" $name }}
            - { name: http, containerPort: 8080 }
            {{- end }}
            {{- if include "fanfare.hasDevicePort" $this }}
            - { name: devices, containerPort: 8081 }
            {{- end }}
          livenessProbe:
            httpGet: { path: /livez, port: admin }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson $service.resources }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "fanfare.selector" $this | nindent 6 }}
{{- end }}
