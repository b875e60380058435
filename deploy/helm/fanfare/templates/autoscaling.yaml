{{- range $name, $max := include "fanfare.maxReplicas" . | fromJson }}
{{- $service := get $.Values.services $name }}
{{- $this := dict "root" $ "name" $name }}
{{- if gt (int $max) (int $service.replicas) }}
---
{{- if and $.Values.keda.enabled $service.lag }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "fanfare.name" $this }} }
  minReplicaCount: {{ $service.replicas }}
  maxReplicaCount: {{ $max }}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: {{ quote $.Values.kafka.brokers }}
        topic: {{ print $.Values.kafka.prefix $service.lag.topic | quote }}
        consumerGroup: {{ print $.Values.kafka.prefix $service.lag.group | quote }}
        lagThreshold: {{ int $service.lag.threshold | quote }}
        offsetResetPolicy: earliest
      {{- with $.Values.keda.authentication }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
    {{- with $service.cpuTarget }}
    - { type: cpu, metricType: Utilization, metadata: { value: {{ quote . }} } }
    {{- end }}
{{- else }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
  annotations:
    # When KEDA is turned on, Helm makes the ScaledObject before it deletes this, which KEDA would refuse.
    validations.keda.sh/hpa-ownership: "false"
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "fanfare.name" $this }} }
  minReplicas: {{ $service.replicas }}
  maxReplicas: {{ $max }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: {{ $service.cpuTarget }} } }
{{- end }}
{{- end }}
{{- end }}
