# Who may read and write what on the Virtufin trading platform.
#
# Start with `invariants`: they are the promises, and `provision check` proves them. Then `guards`, which take access
# away, and `channels`, which are the only source of it. Whatever no channel grants is denied.
version: 1
name: virtufin
trailing_star: subtree # A last `*` covers everything below it, as the platform's spec writes its topics.

invariants:
  production-never-reads-hyp:
    description: No decision about real money rests on hypothetical market data.
    who: [production]
    never: {subscribe: [hyp.*]}
  only-production-writes-live:
    description: Nothing outside production can place, fill or report a real order.
    everyone_but: [production]
    never: {publish: [sc.LIVE.*]}

guards:
  no-hyp-in-production:
    who: [production]
    never:
      publish: [hyp.*, dlq.hyp.*]
      subscribe: [hyp.*, dlq.hyp.*]
  live-is-elevated:
    everyone_but: [production]
    never: {publish: [sc.LIVE.*, dlq.sc.LIVE.*]}
  live-executor-reads-live-orders:
    description: It moves real money, so it hears LIVE submissions and nothing else, not even Tier 0.
    who: [live-executor]
    trailing_star: token # The order id is one token.
    only: {subscribe: [sc.LIVE.trading.order.submitted, sc.LIVE.trading.order.submitted.*]}
  live-executor-writes-live:
    who: [live-executor]
    only: {publish: [sc.LIVE.*, dlq.sc.LIVE.*, live-executor.*, sys.live-executor.*]}
  simulation-stays-off-live:
    who: [simulated-executor]
    never:
      publish: [sc.LIVE.*, dlq.sc.LIVE.*]
      subscribe: [sc.LIVE.*, dlq.sc.LIVE.*]

roles:
  # Tiers. Each service has one. A tier grants nothing; it decides which guards apply.
  production: Cleared to act on real money
  non-production: Research, paper trading and tools
  infrastructure: Runs workers and connections, and knows no domain
  # Jobs.
  connector: Exchange connectors
  trading: Order and position owners
  strategy: Strategy services
  risk: Risk engines
  position: Position keepers
  pnl: Profit and loss
  executor: Sends orders to a venue, real or simulated
  backtest: Backtest engines
  dashboard: Dashboards
  alerting: Alerting

channels:
  real-market:
    subjects: [act.exchange.*]
    publishers: [connector]
    subscribers: [trading, strategy, risk, pnl, backtest]
  hypothetical-market:
    subjects: [hyp.*.exchange.*] # The first `*` is the world's name, such as BACKTEST.
    publishers: [backtest]
    subscribers: [strategy]
  trading:
    subjects: [sc.*.trading.*] # The first `*` is the scenario: LIVE, or a paper or backtest id.
    publishers: [trading, strategy, backtest]
    subscribers: [risk, position, pnl, dashboard]
  positions:
    subjects: [sc.*.position.*]
    publishers: [trading, position]
    subscribers: [risk, pnl]
  risk:
    subjects: [sc.*.risk.*]
    publishers: [risk]
    subscribers: [dashboard, alerting]
  pnl:
    subjects: [sc.*.pnl.*]
    publishers: [pnl]
    subscribers: [dashboard, alerting]
  tier0:
    subjects: ["{service}.lifecycle", "{service}.infra.*"]
    publishers: [owner]
    subscribers: [everyone]

  # The executors' share of `trading`, which supplies the other side of each.
  submissions:
    trailing_star: token
    subjects: [sc.*.trading.order.submitted, sc.*.trading.order.submitted.*]
    subscribers: [executor]
  results:
    trailing_star: token
    subjects:
      - sc.*.trading.order.accepted
      - sc.*.trading.order.accepted.*
      - sc.*.trading.order.filled
      - sc.*.trading.order.filled.*
      - sc.*.trading.order.cancelled
      - sc.*.trading.order.cancelled.*
      - sc.*.trading.order.expired
      - sc.*.trading.order.expired.*
    publishers: [executor]
  dead-submissions:
    subjects: [sc.*.trading.order.submitted-dead]
    publishers: [executor]

services:
  binance-connector:
    roles: [production, connector]
    dapr: {}
  trading-engine:
    roles: [production, trading]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
  live-strategy:
    roles: [production, strategy]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
  risk-engine:
    roles: [production, risk]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
        - {topic: sc.*.trading.*, route: /trading}
        - {topic: sc.*.position.*, route: /positions}
  position-service:
    roles: [production, position]
    dapr:
      subscriptions:
        - {topic: sc.*.trading.*, route: /trading}
  pnl-service:
    roles: [production, pnl]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
        - {topic: sc.*.trading.*, route: /trading}
        - {topic: sc.*.position.*, route: /positions}
  live-executor:
    roles: [production, executor]
    dapr:
      subscriptions:
        - topic: sc.LIVE.trading.order.submitted
          route: /orders
          dead_letter: sc.LIVE.trading.order.submitted-dead
        - topic: sc.LIVE.trading.order.submitted.*
          trailing_star: token
          route: /orders
          dead_letter: sc.LIVE.trading.order.submitted-dead

  backtest-engine:
    roles: [non-production, backtest]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
  research-strategy:
    roles: [non-production, strategy]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
        - {topic: hyp.*.exchange.*, route: /replay}
  paper-trader:
    roles: [non-production, strategy, trading]
    dapr:
      subscriptions:
        - {topic: act.exchange.*, route: /market}
  simulated-executor:
    roles: [non-production, executor]
    dapr:
      subscriptions:
        - {topic: sc.*.trading.order.submitted, route: /orders}
        - {topic: sc.*.trading.order.submitted.*, trailing_star: token, route: /orders}
  dashboard:
    roles: [non-production, dashboard]
    dapr:
      subscriptions:
        - {topic: sc.*.trading.*, route: /trading}
        - {topic: sc.*.risk.*, route: /risk}
        - {topic: sc.*.pnl.*, route: /pnl}
  alerting:
    roles: [non-production, alerting]
    dapr:
      subscriptions:
        - {topic: sc.*.risk.*, route: /risk}
        - {topic: sc.*.pnl.*, route: /pnl}
        - {topic: "*.lifecycle", route: /lifecycle}

  workmanager:
    roles: [infrastructure]
    dapr: {}
  websocketmanager:
    roles: [infrastructure]
    dapr: {}

# What is stored. LIVE has streams of its own, so a service that is kept from LIVE has no way into them at all.
streams:
  market: {subjects: [act.exchange.*], max_age: 1h}
  replay: {subjects: [hyp.*], max_age: 1d}
  tier0: {subjects: ["{service}.lifecycle", "{service}.infra.*"], max_age: 1d}
  live:
    subjects: [sc.LIVE.*]
    except: [sc.LIVE.trading.order.submitted-dead]
    max_age: 30d
  live-dead:
    subjects: [sc.LIVE.trading.order.submitted-dead]
    dead_letters: true
  scenarios:
    subjects: [sc.*.*]
    except: [sc.LIVE.*, sc.*.trading.order.submitted-dead]
    max_age: 7d
  scenarios-dead:
    subjects: [sc.*.trading.order.submitted-dead]
    except: [sc.LIVE.*]
    dead_letters: true

tests:
  live-strategy:
    can_subscribe: [act.exchange.binance.orderbook.update.BTCUSDT]
    cannot_subscribe: [hyp.BACKTEST.exchange.binance.trade.tape.BTCUSDT]
    can_publish: [sc.LIVE.trading.order.submitted]
  research-strategy:
    can_subscribe: [hyp.BACKTEST.exchange.binance.trade.tape.BTCUSDT]
    can_publish: [sc.S7F3A9B.trading.order.submitted]
    cannot_publish: [sc.LIVE.trading.order.submitted]
  live-executor:
    can_subscribe: [sc.LIVE.trading.order.submitted]
    cannot_subscribe: [sc.S7F3A9B.trading.order.submitted]
  simulated-executor:
    cannot_subscribe: [sc.LIVE.trading.order.submitted]

# Real topics, one or more of each family. `check` warns of a pattern that matches none.
topics:
  - act.exchange.binance.orderbook.snapshot.BTCUSDT
  - act.exchange.binance.orderbook.update.BTCUSDT
  - act.exchange.binance.trade.tape.BTCUSDT
  - act.exchange.binance.ticker.update.BTCUSDT
  - act.exchange.binance.funding.rate.BTCUSDT
  - act.exchange.binance.mark.price.BTCUSDT
  - act.exchange.binance.ohlcv.candle.1m.BTCUSDT
  - act.exchange.binance.instrument.info
  - hyp.BACKTEST.exchange.binance.trade.tape.BTCUSDT
  - sc.LIVE.trading.order.submitted
  - sc.LIVE.trading.order.submitted.ord-42
  - sc.LIVE.trading.order.submitted-dead
  - sc.LIVE.trading.order.accepted
  - sc.LIVE.trading.order.accepted.ord-42
  - sc.LIVE.trading.order.rejected.ord-42
  - sc.LIVE.trading.order.amended.ord-42
  - sc.LIVE.trading.order.cancelled
  - sc.LIVE.trading.order.cancelled.ord-42
  - sc.LIVE.trading.order.expired
  - sc.LIVE.trading.order.expired.ord-42
  - sc.LIVE.trading.order.filled
  - sc.LIVE.trading.trade.cleared.trd-7
  - sc.LIVE.trading.trade.settled.trd-7
  - sc.S7F3A9B.trading.order.submitted
  - sc.S7F3A9B.trading.order.filled.ord-42
  - sc.LIVE.position.BTCUSDT.opened
  - sc.LIVE.position.BTCUSDT.flipped
  - sc.LIVE.position.BTCUSDT.liquidation.warning
  - sc.LIVE.position.portfolio.snapshot
  - sc.LIVE.risk.exposure.update
  - sc.LIVE.risk.margin.update
  - sc.LIVE.risk.drawdown.alert
  - sc.LIVE.risk.limit.breach
  - sc.LIVE.risk.scenario.pnl
  - sc.LIVE.pnl.realized.update
  - sc.LIVE.pnl.unrealized.update
  - workmanager.lifecycle
  - workmanager.infra.worker.heartbeat
  - websocketmanager.lifecycle
  - websocketmanager.infra.connection.heartbeat
