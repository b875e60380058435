{{- $this := dict "root" . "name" "migrate" }}
{{- $defaults := dict
  "FANFARE_NO_CREATE_TOPICS" (not .Values.migration.createTopics)
  "FANFARE_REPLICATION_FACTOR" .Values.migration.replicationFactor }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "fanfare.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 4
  activeDeadlineSeconds: {{ int .Values.migration.activeDeadlineSeconds }}
  template:
    metadata:
      labels:
        {{- include "fanfare.labels" $this | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "fanfare.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - command: [fanfare, migrate]
          {{- include "fanfare.container" (merge (dict "defaults" $defaults "env" dict "secrets" list) $this) | nindent 10 }}
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 256Mi }
