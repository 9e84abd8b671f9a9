# Who may read and write what on the Virtufin trading platform, under its newer names (`sys`, `wrk`, `rpc`, `dlq`, `x`).
#
# Start with `invariants`: they are the promises, and `provision check` proves them. Then `guards`, which take access
# away, and `channels`, which are the only source of it. Whatever no channel grants is denied.
version: 1
name: virtufin-naming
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
  closed-families:
    description: Configuration keys are no topics, and the component's own dead letter would mix LIVE and hyp.
    who: [everyone]
    never:
      publish: [cfg.*, dlq.pubsub]
      subscribe: [cfg.*, dlq.pubsub]
  no-experiments-in-production:
    who: [production]
    never:
      publish: [x.*, dlq.x.*]
      subscribe: [x.*, dlq.x.*]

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
  work-admin: Commands workers
  worker: Does work on command
  caller: Commands a worker and waits for the reply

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
  indicators:
    subjects: [sc.*.indicator.*]
    publishers: [strategy]
    subscribers: [strategy, dashboard]
  system:
    subjects: ["sys.{service}.*"]
    publishers: [owner]
    subscribers: [everyone]
  experiments:
    subjects: [x.*]
    publishers: [non-production]
    subscribers: [non-production]

  # The executors' share of `trading`, which supplies the other side of each. The order id travels in the event.
  submissions:
    subjects: [sc.*.trading.order.submitted]
    subscribers: [executor]
  results:
    subjects:
      - sc.*.trading.order.accepted
      - sc.*.trading.order.filled
      - sc.*.trading.order.cancelled
      - sc.*.trading.order.expired
    publishers: [executor]

  # Workers. The last `*` is one worker's id, or one run's.
  commands:
    trailing_star: token
    subjects: [wrk.httpgetworker.command, wrk.httpgetworker.command.*]
    publishers: [caller, work-admin]
    subscribers: [worker]
  worker-output:
    trailing_star: token
    subjects:
      - wrk.httpgetworker.response
      - wrk.httpgetworker.response.*
      - wrk.httpgetworker.error
      - wrk.httpgetworker.error.*
    publishers: [worker]
    subscribers: [caller, work-admin]
  replies:
    trailing_star: token
    subjects: [rpc.notebook.reply.*]
    publishers: [worker]
    subscribers: [caller]

  # Dead letters. Each holds the message that failed, so it is open to that topic's readers and to nobody else.
  dead-real-market:
    subjects: [dlq.act.exchange.*]
    publishers: [trading, strategy, risk, pnl, backtest]
    subscribers: [trading, strategy, risk, pnl, backtest]
  dead-hypothetical-market:
    subjects: [dlq.hyp.*.exchange.*]
    publishers: [strategy]
    subscribers: [strategy]
  dead-trading:
    subjects: [dlq.sc.*.trading.*]
    publishers: [risk, position, pnl, dashboard]
    subscribers: [risk, position, pnl, dashboard]
  dead-positions:
    subjects: [dlq.sc.*.position.*]
    publishers: [risk, pnl]
    subscribers: [risk, pnl]
  dead-risk-and-pnl:
    subjects: [dlq.sc.*.risk.*, dlq.sc.*.pnl.*]
    publishers: [dashboard, alerting]
    subscribers: [dashboard, alerting]
  dead-submissions:
    subjects: [dlq.sc.*.trading.order.submitted]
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
          dead_letter: dlq.sc.LIVE.trading.order.submitted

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
        - {topic: sys.*, route: /system}
  httpgetworker:
    roles: [non-production, worker]
    dapr:
      subscriptions:
        - {topic: wrk.httpgetworker.command, route: /commands}
        - {topic: wrk.httpgetworker.command.*, trailing_star: token, route: /commands}
  notebook:
    roles: [non-production, caller]
    dapr:
      subscriptions:
        - {topic: rpc.notebook.reply.*, trailing_star: token, route: /replies}

  workmanager:
    roles: [infrastructure, work-admin]
    dapr: {}
  websocketmanager:
    roles: [infrastructure]
    dapr: {}

# What is stored. LIVE has streams of its own, so a service that is kept from LIVE has no way into them at all.
streams:
  market: {subjects: [act.exchange.*], max_age: 1h}
  replay: {subjects: [hyp.*], max_age: 1d}
  system: {subjects: [sys.*], max_age: 1d}
  work: {subjects: [wrk.*, rpc.*], max_age: 1d}
  experiments: {subjects: [x.*], max_age: 1h}
  live: {subjects: [sc.LIVE.*], max_age: 30d}
  live-dead: {subjects: [dlq.sc.LIVE.*], dead_letters: true}
  scenarios: {subjects: [sc.*.*], except: [sc.LIVE.*], max_age: 7d}
  dead: {subjects: [dlq.*], except: [dlq.sc.LIVE.*], dead_letters: true}

tests:
  live-strategy:
    can_subscribe: [act.exchange.binance.orderbook.changed.BTC_USDT]
    cannot_subscribe: [hyp.CRASH_2020.exchange.binance.orderbook.changed.BTC_USDT]
    can_publish: [sc.LIVE.trading.order.submitted]
  research-strategy:
    can_subscribe: [hyp.CRASH_2020.exchange.binance.orderbook.changed.BTC_USDT]
    can_publish: [sc.S7F3A9B.trading.order.submitted]
    cannot_publish: [sc.LIVE.trading.order.submitted]
  live-executor:
    can_subscribe: [sc.LIVE.trading.order.submitted]
    cannot_subscribe: [sc.S7F3A9B.trading.order.submitted]
  simulated-executor:
    cannot_subscribe: [sc.LIVE.trading.order.submitted]

# Real topics, one or more of each family. `check` warns of a pattern that matches none.
topics:
  - act.exchange.binance.orderbook.changed.BTC_USDT
  - act.exchange.binance.orderbook.gap.BTC_USDT
  - act.exchange.binance.candle.closed.BTC_USDT.1m
  - hyp.CRASH_2020.exchange.binance.orderbook.changed.BTC_USDT
  - sc.LIVE.trading.order.submitted
  - sc.LIVE.trading.order.accepted
  - sc.LIVE.trading.order.filled
  - sc.LIVE.trading.order.cancelled
  - sc.LIVE.trading.order.expired
  - sc.S7F3A9B.trading.order.submitted
  - sc.LIVE.position.BTC_USDT.opened
  - sc.LIVE.risk.limit.breach
  - sc.LIVE.pnl.realized.update
  - sc.LIVE.indicator.sma-20.changed.BTC_USDT
  - sys.workmanager.worker.lifecycle
  - wrk.httpgetworker.command
  - wrk.httpgetworker.command.3f2a8c1e-0b4d-4e6f-9a7b-1c2d3e4f5a6b
  - wrk.httpgetworker.response
  - wrk.httpgetworker.response.3f2a8c1e-0b4d-4e6f-9a7b-1c2d3e4f5a6b
  - wrk.httpgetworker.error
  - wrk.httpgetworker.error.3f2a8c1e-0b4d-4e6f-9a7b-1c2d3e4f5a6b
  - rpc.notebook.reply.9f8e7d6c
  - x.demo.events
  - dlq.act.exchange.binance.orderbook.changed.BTC_USDT
  - dlq.hyp.CRASH_2020.exchange.binance.orderbook.changed.BTC_USDT
  - dlq.sc.LIVE.trading.order.submitted
  - dlq.sc.LIVE.position.BTC_USDT.opened
  - dlq.sc.LIVE.risk.limit.breach
  - dlq.sc.LIVE.pnl.realized.update
