config:
  nats:namespace: prod
  nats:replicas: 3
  nats:storage: 100GiB
  nats:credentialLifetime: 90d
  # nats:servers: [tls://nats.prod.example:4222]
  # nats:ca: prod-ca.pem
