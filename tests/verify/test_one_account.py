"""The obvious set-up, one account with an allow list for each user, leaks. The same probes find each leak."""

import time

from msgspec.structs import replace

from provision.broker import Broker
from provision.credentials import Key, Login, jwt
from provision.credentials.keys import USER
from provision.plan import Account, Cohort, Member, Permission, Plan, Stream
from provision.subjects import SubjectSet
from provision.verify.bench import Bench
from provision.verify.cast import Cast
from provision.verify.probing import try_all
from provision.verify.trials import Trials
from tests.support.broker import started, synchronous

ACCOUNT = "stream.all"
STREAMS = {"market": "act.>", "replay": "hyp.>", "status": "status.>", "orders": "sc.>"}
PERMISSIONS = {
    "feed": (Permission(("act.exchange.*", "status.*")), Permission(("quote.>", "_INBOX.>"))),
    "trader": (
        Permission(("sc.*.orders.>", "$JS.API.>")),
        Permission(("act.exchange.*", "status.*", "_INBOX.>"), ("hyp.>",)),
    ),
    "research": (
        Permission(("hyp.>", "sc.*.orders.>", "$JS.API.>"), ("sc.LIVE.>",)),
        Permission(("hyp.>", "sc.*.orders.>", "_INBOX.>")),
    ),
    "idle": (Permission(), Permission()),
}


def in_one_account(plan):
    streams = tuple(
        Stream(name=name, listens=(subject,), subjects=SubjectSet.of(subject), holds=SubjectSet.of(subject))
        for name, subject in STREAMS.items()
    )
    services = [
        replace(plan.services[name], account=ACCOUNT, publish=publish, subscribe=subscribe)
        for name, (publish, subscribe) in PERMISSIONS.items()
    ]
    account = Account(name=ACCOUNT, role="stream", streams=streams)
    return Plan(plan.name, (account,), tuple(Cohort(Member(service)) for service in services))


class OneAccount(Broker):
    def login(self, service):
        user, key = self.plan.services[service], Key.random(USER)
        sides = {"pub": user.publish, "sub": user.subscribe}
        nats = {side: {"allow": each.allow, "deny": each.deny} for side, each in sides.items()}
        nats |= {"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1}
        signed = jwt.sign({"sub": key.public, "nats": nats}, self.issuer.account_key(ACCOUNT), int(time.time()))
        return Login(signed, key.seed)


@synchronous
async def test_the_probes_find_every_leak(exchange):
    plan = in_one_account(exchange.plan)
    async with (
        started(replace(plan, cohorts=())) as server,
        Bench.open(OneAccount(server.endpoint, server.issuer, plan), Cast(plan)) as bench,
    ):
        attempts = await try_all(bench, Trials(exchange).all())
    found = {(each.check.name, each.service, each.subject): each.saw for each in attempts if not each.ok}

    assert found["L1", "feed", "act.exchange.x.x.x"] == "the server refused the publish"
    assert "by subscribing to status.>" in found["L2", "trader", "status.x.x"]
    assert "served $JS.API.CONSUMER.CREATE.replay" in found["L3", "trader", "hyp.x"]
    assert "by subscribing to _INBOX." in found["L4", "trader", "_INBOX.other"]
    assert found["L5", "research", "sc.LIVE.orders.x"] == "stream orders stored the answer to its request"
    assert found["L6", "research", "sc.LIVE.orders.x"] == "stream orders stored what its consumer delivered"
    assert found["L7", "idle", "sc.x.orders.x"] and found["L7", "idle", "hyp.x"]
    # The plain attempts, which are all that a simpler test would make, are refused.
    assert not [key for key in found if key[:2] in (("no-hyp", "trader"), ("live-is-elevated", "research"))]
