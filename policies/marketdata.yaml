# Market data for several tenants, over plain NATS: no Dapr, and no stream. Ticks are stored by the service itself.
version: 1
name: marketdata
trailing_star: token # As in NATS. An id or a URI is percent-encoded into one token.

roles:
  service: Ingests ticks and delivers them to parties
  adapter: Brings one vendor's ticks
  producer: Makes quotes that serve no adapter
  desk: Reads one party's ticks

invariants:
  one-source-for-each-tick:
    single_writer: [marketdata.v1.ingress.>, marketdata.v1.ops.>]
  desks-see-their-own-party:
    who: [desk]
    only: {subscribe: ["marketdata.v1.ops.market_tick.{tenant}.{party}.>"]}

guards:
  desks-read-their-own-stream:
    who: [desk]
    only: {subscribe: ["marketdata.v1.ops.market_tick.{tenant}.{party}.>"]}
  desks-never-write:
    who: [desk]
    never: {publish: [">"]}
  sources-cannot-skip-the-ingest:
    who: [adapter, producer]
    never:
      publish: [marketdata.v1.ops.>]
      subscribe: [marketdata.v1.ops.>]
  sources-cannot-read-rivals:
    who: [adapter, producer]
    never: {subscribe: [marketdata.v1.ingress.>, synthetic.>]}

channels:
  ticks-in:
    subjects: ["marketdata.v1.ingress.{adapter}.*"]
    publishers: [owner]
  ingest:
    subjects: [marketdata.v1.ingress.>]
    subscribers: [service]
  producer-ticks:
    subjects: [synthetic.v1.ops.tick.>]
    publishers: [producer]
    subscribers: [service]
  announce:
    subjects: [marketdata.v1.adapters.announce]
    requesters: [adapter]
    responders: [service]
  demand:
    subjects: ["marketdata.v1.adapters.{adapter}.demand"]
    requesters: [service]
    responders: [owner]
  heartbeat:
    subjects: ["marketdata.v1.adapters.{adapter}.heartbeat"]
    publishers: [owner]
  supervision:
    subjects: [marketdata.v1.adapters.*.heartbeat]
    subscribers: [service]
  ticks-out:
    subjects: [marketdata.v1.ops.market_tick.*.*.*] # Tenant, party and URI.
    publishers: [service]
  party-stream:
    subjects: ["marketdata.v1.ops.market_tick.{tenant}.{party}.>"]
    subscribers: [owner]

services:
  marketdata-service: {roles: [service]}
  bloomberg-sim: {roles: [adapter], vars: {adapter: bloomberg-sim}}
  reuters-sim: {roles: [adapter], vars: {adapter: reuters-sim}}
  synthetic-producer: {roles: [producer]}
  acme-desk1: {roles: [desk], vars: {tenant: acme, party: desk1}}
  acme-desk2: {roles: [desk], vars: {tenant: acme, party: desk2}}
  globex-desk1: {roles: [desk], vars: {tenant: globex, party: desk1}}

tests:
  acme-desk1:
    can_subscribe: [marketdata.v1.ops.market_tick.acme.desk1.oresmd%3A%2F%2Ffx%2FEUR]
    cannot_subscribe:
      - marketdata.v1.ops.market_tick.acme.desk2.oresmd%3A%2F%2Ffx%2FEUR
      - marketdata.v1.ops.market_tick.globex.desk1.oresmd%3A%2F%2Ffx%2FEUR
  bloomberg-sim:
    can_publish: [marketdata.v1.ingress.bloomberg-sim.EURUSD%20Curncy]
    cannot_publish: [marketdata.v1.ingress.reuters-sim.EUR%3D]

topics:
  - marketdata.v1.ingress.bloomberg-sim.EURUSD%20Curncy
  - marketdata.v1.ingress.reuters-sim.EUR%3D
  - synthetic.v1.ops.tick.usd.sofr
  - marketdata.v1.adapters.announce
  - marketdata.v1.adapters.reuters-sim.demand
  - marketdata.v1.adapters.reuters-sim.heartbeat
  - marketdata.v1.ops.market_tick.acme.desk1.oresmd%3A%2F%2Ffx%2FEUR
