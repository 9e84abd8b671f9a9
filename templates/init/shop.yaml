# Who may use which subjects. Whatever is not granted here is denied.
# After an edit, run: provision check policies/shop.yaml
version: 1
name: shop
trailing_star: token # A last `*` is one token, as in NATS. `>` is all that follows.

# A role names a group of services. Wherever a role may stand, so may one service.
roles:
  sales: Takes orders
  finance: Handles money
  insight: Reads what happens, and changes nothing

# Each service gets its own account and credentials. For one beside a Dapr sidecar, add
#   dapr: {subscriptions: [{topic: orders.>, route: /orders}]}
services:
  storefront: {roles: [sales]}
  billing: {roles: [finance]}
  analytics: {roles: [insight]}

# Channels are the only source of access.
channels:
  orders:
    subjects: [orders.>]
    publishers: [sales]
    subscribers: [finance, insight]
  payments:
    subjects: [payments.>]
    publishers: [finance]
    subscribers: [finance, insight]

# A guard takes access away, whatever a channel says.
guards:
  cards-stay-in-finance:
    everyone_but: [finance]
    never: {subscribe: [payments.card.>]}

# An invariant takes nothing away: it holds, or `check` fails.
invariants:
  only-finance-books-payments:
    everyone_but: [finance]
    never: {publish: [payments.>]}

# What is stored, and for how long.
streams:
  orders: {subjects: [orders.>], max_age: 7d}
  payments: {subjects: [payments.>], max_age: 30d}

# Examples. `check` runs them on the policy, and `verify` on a real server.
tests:
  billing:
    can_subscribe: [orders.new]
    cannot_publish: [orders.new]
  analytics:
    can_subscribe: [payments.settled]
    cannot_subscribe: [payments.card.charged]
