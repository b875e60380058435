image:
  # Built from deploy/Dockerfile and pushed to your registry.
  repository: ""
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that exists before the install. Its keys:
#   mysql-url, api-keys               always
#   redis-url                         for counters and likes
#   counter-key                       for likes: a key that is not among api-keys, and so opens only counter-service
#   api-key                           for the console: one of api-keys, with every scope
#   token-secrets                     with devices.tokenSecrets: what your backend signs tokens with
# and optionally mysql-servers, mysql-shards, kafka-options, followers-token, api-key-names, webhook-url and webhook-secret.
existingSecret: ""

# An optional Secret of certificates, mounted at /etc/fanfare/tls for those settings to name.
tlsSecret: ""

kafka:
  brokers: ""
  prefix: fanfare.

mysql:
  # The connections that Fanfare may open to each server. Autoscaling is capped to fit, with room
  # for one more pod of each service during a rollout.
  connectionBudget: 1000

migration:
  # False only verifies the topics; `fanfare topics` says what to create.
  createTopics: true
  replicationFactor: 3
  activeDeadlineSeconds: 3600

# Variables for every pod; see docs/reference/configuration.md.
env: {}

# Seconds that a pod goes on serving while unready, and then has to finish its work.
shutdown:
  delay: 5
  grace: 20

# Listen on IPv6 as well as IPv4, for a cluster whose pods have IPv6 addresses.
ipv6: false

# A pod to run the `fanfare` command in; see docs/operations/deploying.md.
console: false

podAnnotations: {}
nodeSelector: {}
tolerations: []

# `replicas` is the minimum if `maxReplicas` is above it. `mysqlConnections` is what one replica can
# open to a server: change it together with the connection settings in `env`.
services:
  dm-api:
    enabled: true
    replicas: 2
    maxReplicas: 8
    cpuTarget: 70
    mysqlConnections: 52
    env: {}
    resources:
      requests: { cpu: 500m, memory: 256Mi }
      limits: { memory: 1Gi }
  broadcast-planner:
    enabled: true
    replicas: 2
    mysqlConnections: 40
    env: {}
    resources:
      requests: { cpu: 250m, memory: 256Mi }
      limits: { memory: 768Mi }
  shard-writer:
    enabled: true
    replicas: 2
    maxReplicas: 10
    mysqlConnections: 7
    # Used with KEDA. There are never more replicas than partitions.
    lag: { topic: packets, group: shard-writer, partitions: 20, threshold: 50 }
    env: {}
    resources:
      requests: { cpu: 250m, memory: 128Mi }
      limits: { memory: 512Mi }
  counter-service:
    enabled: true
    replicas: 2
    maxReplicas: 8
    cpuTarget: 70
    mysqlConnections: 21
    lag: { topic: counter-increments, group: counter-increments, partitions: 8, threshold: 10000 }
    env: {}
    resources:
      requests: { cpu: 500m, memory: 512Mi }
      limits: { memory: 1Gi }
  like-graph-service:
    enabled: true
    replicas: 2
    maxReplicas: 8
    cpuTarget: 70
    mysqlConnections: 30
    lag: { topic: like-events, group: like-events, partitions: 8, threshold: 10000 }
    env: {}
    resources:
      requests: { cpu: 500m, memory: 512Mi }
      limits: { memory: 1Gi }

keda:
  # Also scales on consumer lag the services that have `lag`.
  enabled: false
  # A TriggerAuthentication of yours, if Kafka needs TLS or SASL.
  authentication: ""

monitoring:
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For the Prometheus operator's selectors.
  labels: {}
  # Where your copy of docs/operations/runbook.md is, for the alerts' links.
  runbookUrl: docs/operations/runbook.md

ingress:
  # An Ingress for dm-api and its console. Its annotations are for ingress-nginx, and say what deploy/nginx.conf says.
  enabled: false
  className: nginx
  host: ""
  # Such as /fanfare. It is taken off before a request goes on.
  prefix: ""
  # The Secret of the host's certificate.
  tlsSecret: ""
  annotations: {}

devices:
  # dm-api's port for end users' devices, with a Service of its own; see docs/guides/devices.md.
  # It needs `tokenSecrets`, `jwksUrl` or both. Its limits are variables of dm-api's `env`.
  enabled: false
  # Accept tokens that are signed with the Secret's token-secrets.
  tokenSecrets: false
  # Accept tokens that are signed with a key of this set.
  jwksUrl: ""
  # The `aud` that a token must have.
  audience: fanfare
  # The web pages that may call it, such as https://app.example.com.
  origins: []
  ingress:
    # An Ingress for that port alone. Its annotations are for ingress-nginx.
    enabled: false
    className: nginx
    host: ""
    # The Secret of the host's certificate.
    tlsSecret: ""
    annotations: {}

networkPolicy:
  # Admits only these peers. Egress is left open.
  enabled: false
  apiClients: []
  # Who may reach the device port, such as your Ingress controller.
  deviceClients: []
  scrapers: []
