config:
  nats:local: true
