"""The proofs read the Plan, so they catch a compiler that does not do what the policy says."""

import pytest
from msgspec.structs import replace

import provision
from provision import api
from provision.plan import Import
from tests.support.cli import POLICIES
from tests.support.random_policy import write_policy

VIRTUFIN = POLICIES / "virtufin.yaml"


def failures(monkeypatch, path, *, account=None, consumer=None):
    """Checks the policy with each account and consumer passed through a function."""
    compile_plan = api.compile_plan
    account, consumer = account or (lambda each: each), consumer or (lambda each: each)

    def faulty(grants):
        plan, cohorts = compile_plan(grants), []
        for cohort in plan.cohorts:
            accounts, consumers = map(account, cohort.model.accounts), map(consumer, cohort.model.consumers)
            cohorts.append(replace(cohort, model=cohort.model._replace(accounts=(*accounts,), consumers=(*consumers,))))
        return replace(plan, shared=tuple(map(account, plan.shared)), cohorts=tuple(cohorts))

    assert provision.load(path).check()
    monkeypatch.setattr(api, "compile_plan", faulty)
    return {(failure.rule, failure.services[0]): failure for failure in provision.load(path).check().failures}


def importing(name, claim):
    return lambda account: replace(account, imports=(*account.imports, claim)) if account.name == name else account


def test_a_wider_door_is_caught_although_the_permissions_still_deny(monkeypatch):
    door = Import("service", "stream.live", "_IN._.sc.LIVE.>", "side.door.>")
    found = failures(monkeypatch, VIRTUFIN, account=importing("research-strategy", door))
    failure = found["only-production-writes-live", "research-strategy"]
    assert failure.subject.startswith("sc.LIVE.")
    assert "reply subject" in failure.because[0].text


def test_an_import_that_renames_hyp_is_caught(monkeypatch):
    copy = Import("stream", "stream.replay", "_COPY.hyp.>", "act.exchange.>")
    found = failures(monkeypatch, VIRTUFIN, account=importing("live-strategy", copy))
    assert found["production-never-reads-hyp", "live-strategy"].subject.startswith("hyp.")


def test_a_right_to_create_consumers_is_caught(monkeypatch):
    right = Import("service", "stream.replay", "$JS.API.CONSUMER.CREATE.replay", "_API.STREAM.NAMES")
    found = failures(monkeypatch, VIRTUFIN, account=importing("live-strategy", right))
    assert "JetStream API" in found["production-never-reads-hyp", "live-strategy"].because[0].text


def test_a_missing_sink_is_caught(monkeypatch):
    def without_sink(account):
        return replace(account, mappings=()) if account.name == "stream.scenarios" else account

    found = failures(monkeypatch, VIRTUFIN, account=without_sink)
    assert ("only-production-writes-live", "paper-trader") in found
    assert "does not belong" in found["broker-matches-policy", "trading-engine"].message


@pytest.mark.parametrize(
    ("filters", "rule"),
    [(("sc.>",), "live-executor-reads-live-orders"), (("sc.LIVE.nothing",), "broker-matches-policy")],
    ids=["wider", "narrower"],
)
def test_a_wrong_consumer_filter_is_caught(monkeypatch, filters, rule):
    def wrong(consumer):
        return replace(consumer, filters=filters) if consumer.service == "live-executor" else consumer

    assert (rule, "live-executor") in failures(monkeypatch, VIRTUFIN, consumer=wrong)


def test_a_hole_that_only_permissions_close_is_caught(monkeypatch, tmp_path):
    text = "version: 1\nname: n\nservices: {s: }\nstreams: {a: {subjects: a.>}}\n"
    text += "channels: {c: {subjects: a.>, publishers: s}}\nguards: {g: {who: s, never: {publish: a.b.>}}}\n"

    def without_sink(account):
        kept = [mapping for mapping in account.mappings if not mapping.target.startswith("_SINK")]
        return replace(account, mappings=tuple(kept))

    assert failures(monkeypatch, write_policy(tmp_path, text), account=without_sink)["g", "s"].subject == "a.b.x"
