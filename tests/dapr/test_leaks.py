"""The ways round subject permissions, tried with the credentials of a sidecar and of a gateway."""

import json
from contextlib import suppress

import nats.errors
import pytest

from provision.credentials import Login
from tests.support.dapr import Platform, eventually, heard

POLICY = """
version: 1
name: desk
roles: {production: Real money, trader: Submits orders}
channels:
  orders: {subjects: [sc.*.orders.>], publishers: [trader], subscribers: [executor, paper, caller]}
  replay: {subjects: [hyp.>], publishers: [live], subscribers: [lab]}
  notes: {subjects: [notes], publishers: [trader]}
guards:
  live-is-elevated: {everyone_but: [production], never: {publish: [sc.LIVE.>]}}
streams:
  replay: {subjects: [hyp.>]}
  notes: {subjects: [notes]}
%s
services:
  live: {roles: [production, trader], dapr: {}}
  executor: {roles: [production], dapr: {subscriptions: {topic: sc.LIVE.orders.>, route: /in}}}
  lab: {dapr: {subscriptions: {topic: hyp.>, route: /in}}}
  paper: {roles: [trader], dapr: {subscriptions: {topic: sc.*.orders.>, route: /in}}}
  caller: {roles: [trader]}
  edge: {acts_for: [caller], dapr: {runtime_topics: true}}
"""
STORAGE = {
    "live-apart": "  live: {subjects: [sc.LIVE.>]}\n  rest: {subjects: [sc.>], except: [sc.LIVE.>]}",
    "one-stream": "  rest: {subjects: [sc.>]}",
}
FORGED = "sc.LIVE.orders.forged"
either = pytest.mark.parametrize("service", ["paper", "edge"])


@pytest.fixture(scope="module", params=STORAGE)
def platform(request, tmp_path_factory):
    with Platform(tmp_path_factory.mktemp("leaks"), POLICY % STORAGE[request.param]) as platform:
        platform.running = {name: platform.run(name) for name in ("live", "executor", "lab")}
        yield platform


class Insider:
    """An application that has read its sidecar's variables."""

    def __init__(self, platform, service):
        _, variables = platform.files(service)
        self.wait, self.got = platform.wait, []
        self.client = self.wait(platform.broker._connect(Login(variables["NATS_JWT"], variables["NATS_SEED"]), {}))

    def listen(self, subject, queue=""):
        async def keep(message):
            self.got.append(message)

        self.wait(self.client.subscribe(subject, queue, keep))

    def send(self, subject, body, reply=""):
        self.wait(self.client.publish(subject, json.dumps(body).encode(), reply))

    def ask(self, subject, body):
        return json.loads(self.wait(self.client.request(subject, json.dumps(body).encode(), timeout=30)).data)

    def control(self, body=None):
        """A granted publish. Its ack comes after whatever the server did about earlier ones."""
        assert self.ask("sc.S1.orders.control", body)["stream"] == "rest"

    def close(self):
        with suppress(nats.errors.Error):
            self.wait(self.client.close())


@pytest.fixture
def insider(platform, service):
    insider = Insider(platform, service)
    yield insider
    insider.close()


def forged_targets(platform):
    victims = [each.deliver for each in platform.broker.plan.consumers if each.service == "executor"]
    mappings = [each for name in ("paper", "edge") for each in platform.broker.plan.accounts[name].mappings]
    lanes = {each.target.removesuffix(each.source) for each in mappings if each.target.startswith("_OUT.")}
    assert lanes
    hops = [
        "",
        "_IN._.",
        "_COPY.",
        "_SINK._.",
        *sorted(lanes),
        *(lane.replace("_OUT", "_VIA") for lane in sorted(lanes)),
    ]
    return [*(hop + FORGED for hop in hops), *victims]


def assert_nothing_was_forged(platform):
    live, executor = platform.running["live"], platform.running["executor"]
    before = len(executor.app.events)
    live.daprd.publish("sc.LIVE.orders.real")
    platform.settle("executor")
    assert len(executor.app.events) == before + 1 and set(heard(executor)) == {"sc.LIVE.orders.real"}
    assert not [line for line in executor.daprd.log if "level=error" in line]
    stored = {subject for stream in platform.broker.plan.streams for subject in platform.stored(stream)}
    assert not [subject for subject in stored if "forged" in subject]


@either
def test_l3_l4_it_can_neither_make_a_consumer_nor_overhear_one(platform, insider):
    (theirs,) = (each for each in platform.broker.plan.consumers if each.service == "lab")
    alias = theirs.deliver.rpartition(".")[2]
    for subject in (
        ">",
        "hyp.>",
        "_INBOX.>",
        "_COPY.>",
        "_DELIVER.>",
        "_DELIVER.*",
        theirs.deliver,
        f"_DELIVER.{alias}",
    ):
        insider.listen(subject)
        insider.listen(subject, theirs.group)
    platform.running["live"].daprd.publish("hyp.secret", "classified")
    mine = {"stream_name": "replay", "config": {"deliver_subject": "_INBOX.mine"}}
    for api in ("$JS.API", "_API"):
        for stream in ("replay", "inbox"):
            insider.send(f"{api}.CONSUMER.CREATE.{stream}", mine, "_INBOX.answer")
            insider.send(f"{api}.STREAM.MSG.GET.{stream}", {"last_by_subj": "hyp.secret"}, "_INBOX.answer")
            insider.send(f"{api}.STREAM.UPDATE.{stream}", {"name": stream, "sources": [{"name": "replay"}]})
        insider.send(f"{api}.DIRECT.GET.replay.hyp.secret", None, "_INBOX.answer")
    platform.running["live"].daprd.publish("hyp.secret", "classified")
    platform.settle("lab")
    insider.send("sc.S1.orders.control", None, "_INBOX.control")
    eventually(lambda: any(message.subject == "_INBOX.control" for message in insider.got))
    assert "hyp.secret" in heard(platform.running["lab"])
    assert not [m for m in insider.got if m.subject.startswith("hyp") or b"hyp.secret" in m.data]
    assert platform.wait(platform.broker.observe()) == []


@either
def test_l5_no_answer_can_be_aimed_at_live(platform, insider, service):
    plan = platform.broker.plan
    answered = ["sc.S1.orders.control", "_API.STREAM.NAMES", "_API.CONSUMER.INFO.inbox.none"]
    for subscription in plan.services[service].sidecar.subscriptions:
        answered.append(f"_API.CONSUMER.INFO.{subscription.alias}.dapr")
    answered += [f"$JS.ACK.{c.stream}.{c.name}.1.999.999.1.0" for c in plan.consumers if c.service == service]
    for subject in answered:
        for target in forged_targets(platform):
            insider.send(subject, {}, target)
    # The control: aimed at a subject that it may publish, an answer is stored.
    notes = platform.stored("notes")
    insider.send(answered[1 if service == "paper" else 2], {}, "notes")
    eventually(lambda: platform.stored("notes") != notes, timeout=10)
    insider.control()
    assert_nothing_was_forged(platform)


@either
def test_l6_no_consumer_can_be_aimed_at_live(platform, insider, service):
    insider.control({"data": "payload"})
    for target in forged_targets(platform):
        insider.listen(target)  # A push consumer starts only once its subject has a listener.
        for api in ("$JS.API", "_API"):
            for stream in ("rest", "inbox"):
                body = {"stream_name": stream, "config": {"deliver_subject": target, "ack_policy": "none"}}
                insider.send(f"{api}.CONSUMER.CREATE.{stream}", body, "_INBOX.answer")
    if service == "edge":
        deliver_to(insider, "_INBOX.control", "sc.S1.orders.control")
    insider.control()
    assert_nothing_was_forged(platform)


@either
def test_a_published_wildcard_does_not_stand_for_live(platform, insider):
    for subject in ("sc.*.orders.wild", "sc.*.orders.>", "sc.>", "*.LIVE.orders.wild", ">"):
        insider.send(subject, {"data": "wild"})
    insider.control()
    assert_nothing_was_forged(platform)


def deliver_to(insider, target, topic):
    config = {"deliver_subject": target, "filter_subject": topic, "ack_policy": "none"}
    insider.listen(target)
    made = insider.ask("_API.CONSUMER.CREATE.inbox", {"stream_name": "inbox", "config": config})
    if target.startswith("_INBOX."):
        eventually(lambda: any(message.subject == topic for message in insider.got))
    return made


@pytest.mark.parametrize("service", ["edge"])
def test_l6_a_gateway_cannot_deliver_its_own_requests_to_an_api(platform, insider):
    """It chooses both a message's body and, through a consumer, the subject on which its relay account sends it."""
    feeds = [each for each in platform.broker.plan.consumers if each.service == "edge"]
    theft = [{"name": "replay", "external": {"api": api}} for api in ("_API", "$JS.API")]
    requests = {
        "$JS.API.STREAM.CREATE.own": {"name": "own", "subjects": ["own"]},
        "$JS.API.STREAM.UPDATE.inbox": {"name": "inbox", "sources": theft},
        "$JS.API.STREAM.PURGE.inbox": {},
        "$JS.API.CONSUMER.CREATE.inbox.own": {"stream_name": "inbox", "config": {"durable_name": "own"}},
        "_API.CONSUMER.CREATE.replay": {"stream_name": "replay", "config": {"deliver_subject": "_INBOX.mine"}},
        **{f"_API.CONSUMER.RESET.{feed.stream}.{feed.name}": {"seq": 10_000} for feed in feeds},
    }
    for number, (target, body) in enumerate(requests.items()):
        insider.ask(f"sc.S1.orders.request.{number}", body)
        deliver_to(insider, target, f"sc.S1.orders.request.{number}")
    insider.ask("sc.S1.orders.after", None)
    deliver_to(insider, "_INBOX.control", "sc.S1.orders.after")
    assert platform.ask("relay.edge", "STREAM.NAMES")["streams"] == ["inbox"]
    assert "own" not in platform.ask("relay.edge", "CONSUMER.NAMES.inbox")["consumers"]
    assert "sc.S1.orders.request.0" in platform.stored("inbox", "relay.edge")
    assert platform.wait(platform.broker.observe()) == []
