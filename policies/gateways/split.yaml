# A gateway for each tier, which passes `check`.
#
# The services behind one gateway are no longer kept apart. To see what each of them gains:
#   provision diff policies/virtufin.yaml policies/gateways/split.yaml
# The executors and the infrastructure keep their own sidecars: their guards would fail behind either gateway.
version: 1
name: virtufin-split-gateways
include: [../virtufin.yaml]

services:
  virtufin-api-prod:
    dapr: {runtime_topics: true}
    acts_for: [binance-connector, trading-engine, live-strategy, risk-engine, position-service, pnl-service]
  virtufin-api-nonprod:
    dapr: {runtime_topics: true}
    acts_for: [backtest-engine, research-strategy, paper-trader, dashboard, alerting]
