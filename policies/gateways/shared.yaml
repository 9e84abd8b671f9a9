# This policy fails `check`, on purpose.
#
# One sidecar carries the traffic of production and of research. NATS sees one user with the access of both, so
# production could read `hyp` through it, and research could write `sc.LIVE`.
version: 1
name: virtufin-shared-gateway
include: [../virtufin.yaml]

services:
  virtufin-api:
    dapr: {runtime_topics: true}
    acts_for:
      - binance-connector
      - trading-engine
      - live-strategy
      - risk-engine
      - position-service
      - pnl-service
      - backtest-engine
      - research-strategy
      - paper-trader
      - dashboard
      - alerting
