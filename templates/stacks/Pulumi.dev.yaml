config:
  nats:namespace: dev
  nats:storage: 1GiB
  # nats:servers: [tls://nats.dev.example:4222]
  # nats:ca: dev-ca.pem
