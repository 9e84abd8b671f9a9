import pytest

import provision
from tests.support.random_policy import write_policy

EXCHANGE = """
version: 1
name: exchange
trailing_star: subtree
roles: [production]
channels:
  market: {subjects: [act.exchange.*], publishers: [feed], subscribers: [trader]}
  replay: {subjects: [hyp.*], publishers: [research], subscribers: [trader, research]}
  orders: {subjects: [sc.*.orders.*], publishers: [trader, research], subscribers: [research]}
  status: {subjects: [status.*], trailing_star: token, publishers: [feed], subscribers: [trader]}
  quotes: {subjects: [quote.*], requesters: [research], responders: [feed]}
guards:
  no-hyp: {who: [production], never: {subscribe: [hyp.*]}}
  live-is-elevated: {everyone_but: [production], never: {publish: [sc.LIVE.*]}}
streams:
  market: {subjects: [act.*]}
  replay: {subjects: [hyp.*]}
  status: {subjects: [status.*], max_msgs: 1}
  live: {subjects: [sc.LIVE.*]}
  scenarios: {subjects: [sc.*.*], except: [sc.LIVE.*]}
services:
  feed: {}
  trader:
    roles: [production]
    dapr: {subscriptions: [{topic: act.exchange.*, route: /market}]}
  research: {}
  idle: {}
"""


@pytest.fixture(scope="session")
def exchange(tmp_path_factory):
    return provision.load(write_policy(tmp_path_factory.mktemp("exchange"), EXCHANGE))
