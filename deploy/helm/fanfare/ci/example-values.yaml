image:
  repository: registry.example.com/fanfare
existingSecret: fanfare
kafka:
  brokers: kafka-0.kafka:9092,kafka-1.kafka:9092,kafka-2.kafka:9092
mysql:
  connectionBudget: 800
services:
  broadcast-planner:
    env:
      FANFARE_INBOX_RETENTION: 365d
networkPolicy:
  enabled: true
  apiClients:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: product }
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }
