# Add these to example-values.yaml to let devices connect.
devices:
  enabled: true
  tokenSecrets: true
  audience: example-app
  origins: [https://app.example.com, https://www.example.com]
  ingress:
    enabled: true
    host: messages.example.com
    tlsSecret: messages-certificate
networkPolicy:
  deviceClients:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: public-ingress }
