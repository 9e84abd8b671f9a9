config:
  nats:namespace: staging
  nats:replicas: 3
  nats:storage: 10GiB
  nats:credentialLifetime: 30d
  # nats:servers: [tls://nats.staging.example:4222]
  # nats:ca: staging-ca.pem
