{{/* The name of an object of `.name`, a service or the migration. */}}
{{- define "fanfare.name" -}}
{{ .root.Release.Name | trunc 43 | trimSuffix "-" }}-{{ .name }}
{{- end }}

{{- define "fanfare.selector" -}}
app.kubernetes.io/name: {{ .name }}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- end }}

{{- define "fanfare.labels" -}}
{{ include "fanfare.selector" . }}
app.kubernetes.io/part-of: fanfare
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "fanfare.metadata" -}}
name: {{ include "fanfare.name" . }}
labels:
  {{- include "fanfare.labels" . | nindent 2 }}
{{- end }}

{{- define "fanfare.url" -}}
http://{{ include "fanfare.name" . }}
{{- end }}

{{/* Not empty if the service of this name has an API. */}}
{{- define "fanfare.hasApi" -}}
{{ if has . (list "dm-api" "counter-service" "like-graph-service") }}true{{ end }}
{{- end }}

{{/* Not empty if `.name` is the service with the device port, and that is on. */}}
{{- define "fanfare.hasDevicePort" -}}
{{ if and (eq .name "dm-api") (.root.Values.devices).enabled }}true{{ end }}
{{- end }}

{{/* What every pod has, apart from its container. `.volumes` is any of its own. */}}
{{- define "fanfare.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- $volumes := .volumes | default list }}
{{- with .Values.tlsSecret }}
  {{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" .)) }}
{{- end }}
{{- with $volumes }}
volumes: {{ toJson . }}
{{- end }}
{{- end }}

{{/* What every container has. `.env` is its own variables, `.mounts` its own volumes, and `.secrets` the keys that it takes, of which `.optional` may be missing. */}}
{{- define "fanfare.container" -}}
{{- $values := .root.Values -}}
{{- $parts := list -}}
{{- range $part, $service := dict "messaging" "dm-api" "counters" "counter-service" "likes" "like-graph-service" }}
  {{- if (get $values.services $service).enabled }}{{ $parts = append $parts $part }}{{ end }}
{{- end }}
{{- $common := dict
  "FANFARE_KAFKA_BROKERS" $values.kafka.brokers
  "FANFARE_PREFIX" $values.kafka.prefix
  "FANFARE_PARTS" (join "," $parts) -}}
name: {{ .name }}
image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- $mounts := .mounts | default list }}
{{- if $values.tlsSecret }}
  {{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/fanfare/tls" "readOnly" true) }}
{{- end }}
{{- with $mounts }}
volumeMounts: {{ toJson . }}
{{- end }}
env:
  {{- range $name, $value := mergeOverwrite $common .defaults $values.env .env }}
  - { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
  {{- end }}
  {{- range concat (list "mysql-url" "mysql-servers" "mysql-shards" "kafka-options") .secrets }}
  - name: FANFARE_{{ upper . | replace "-" "_" }}
    valueFrom:
      secretKeyRef:
        name: {{ quote $values.existingSecret }}
        key: {{ . }}
        optional: {{ has . (concat (list "mysql-servers" "mysql-shards" "kafka-options" "followers-token" "api-key-names" "webhook-url" "webhook-secret") ($.optional | default list)) }}
  {{- end }}
{{- end }}

{{/*
The most replicas of each enabled service, as JSON. What the connection budget leaves after every
minimum is shared out in proportion to what the services could grow by.
*/}}
{{- define "fanfare.maxReplicas" -}}
{{- $spare := int .Values.mysql.connectionBudget }}
{{- $wanted := 0 }}
{{- $growth := dict }}
{{- range $name, $service := .Values.services }}
  {{- if $service.enabled }}
    {{- $max := $service.replicas }}
    {{- $onLag := and $.Values.keda.enabled $service.lag }}
    {{- if or $onLag $service.cpuTarget }}{{ $max = $service.maxReplicas | default $max }}{{ end }}
    {{- if $onLag }}{{ $max = min $max $service.lag.partitions }}{{ end }}
    {{- $more := max 0 (sub $max $service.replicas) }}
    {{- $_ := set $growth $name $more }}
    {{- $wanted = add $wanted (mul $more $service.mysqlConnections) }}
    {{- $spare = sub $spare (mul (add1 $service.replicas) $service.mysqlConnections) }}
  {{- end }}
{{- end }}
{{- if lt $spare 0 }}
  {{- fail (printf "mysql.connectionBudget is %d short of what the minimum replicas need" (sub 0 $spare)) }}
{{- end }}
{{- $caps := dict }}
{{- range $name, $more := $growth }}
  {{- if gt $wanted $spare }}{{ $more = div (mul $more $spare) $wanted }}{{ end }}
  {{- $_ := set $caps $name (add (get $.Values.services $name).replicas $more) }}
{{- end }}
{{- toJson $caps }}
{{- end }}
