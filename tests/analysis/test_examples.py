"""The shipped policies, and the rules that they are there to show."""

import csv

import pytest
import yaml

import provision
from tests.support.cli import CASES, POLICIES
from tests.support.random_policy import write_policy


def edited(tmp_path, name, edit):
    data = yaml.safe_load((POLICIES / f"{name}.yaml").read_text())
    edit(data)
    return provision.load(write_policy(tmp_path, data))


@pytest.mark.parametrize("name", ["virtufin", "virtufin-naming", "marketdata"])
def test_each_passes_and_agrees_with_the_model_labelled_cases(name):
    policy = provision.load(POLICIES / f"{name}.yaml").require_passing()
    rows = [row for row in csv.DictReader(CASES.read_text().splitlines(), delimiter="\t") if row["policy"] == name]
    verdicts = ["allow" if policy.can(row["service"], row["action"], row["subject"]) else "deny" for row in rows]
    assert verdicts == [row["expected"] for row in rows]
    assert len(rows) > 20


def test_without_its_guard_an_invariant_fails_with_the_lines_that_let_it_through(tmp_path):
    policy = edited(tmp_path, "virtufin", lambda data: data["guards"].pop("no-hyp-in-production"))
    failure = policy.check().failures[0]
    assert (failure.rule, failure.services) == ("production-never-reads-hyp", ("live-strategy",))
    assert policy.can("live-strategy", "subscribe", failure.subject)
    lines = (tmp_path / "policy.yaml").read_text().splitlines()
    assert [lines[cited.at.line - 1].strip() for cited in failure.because] == [
        "- hyp.*.exchange.*",
        "- strategy",
        "- strategy",
    ]
    with pytest.raises(provision.Refused, match="production-never-reads-hyp"):
        policy.require_passing()


def test_no_flow_gives_the_chain(tmp_path):
    rule = {"no_flow": {"from": "hyp.*", "to": "sc.LIVE.*", "ignoring": "{service}.*"}}
    (failure,) = edited(tmp_path, "virtufin", lambda data: data["invariants"].update(flow=rule)).check().failures
    assert failure.services == ("paper-trader", "pnl-service")
    assert failure.message.startswith("hyp.x.exchange.x -> paper-trader -> sc.x.")


def test_the_shared_gateway_is_refused_by_guard_services_and_topic():
    failures = provision.load(POLICIES / "gateways" / "shared.yaml").check().failures
    found = {(failure.rule, failure.action): failure.message for failure in failures}
    for word in ("live-strategy", "research-strategy", "virtufin-api", "hyp.x.exchange.x"):
        assert word in found["no-hyp-in-production", "subscribe"]
    for word in ("research-strategy", "pnl-service", "sc.LIVE."):
        assert word in found["live-is-elevated", "publish"]


def test_behind_a_split_gateway_a_service_has_its_neighbours_access_and_no_more():
    policy = provision.load(POLICIES / "gateways" / "split.yaml").require_passing()
    assert "shares the gateway" in policy.can("risk-engine", "publish", "sc.LIVE.pnl.x").because[0].text
    assert not policy.can("virtufin-api-prod", "subscribe", "hyp.W.exchange.x")
    assert not policy.can("virtufin-api-nonprod", "publish", "sc.LIVE.trading.x")


@pytest.mark.parametrize("section", ["guards", "invariants"])
def test_a_rule_that_names_a_gateway_is_not_proved_by_passing_it_over(tmp_path, section):
    def edit(data):
        data["services"]["edge"] = {"dapr": {"runtime_topics": True}, "acts_for": "research-strategy"}
        data[section]["edge-reads-no-hyp"] = {"who": "edge", "never": {"subscribe": "hyp.*"}}

    (failure,) = edited(tmp_path, "virtufin", edit).check().failures
    assert (failure.rule, failure.message) == ("edge-reads-no-hyp", "edge can subscribe hyp.x.exchange.x")


def test_a_dead_letter_must_not_show_what_its_reader_may_not_read(tmp_path):
    def edit(data):
        data["services"]["risk-engine"]["dapr"]["subscriptions"][1]["dead_letter"] = "dlq.act.exchange.failed"

    (failure,) = edited(tmp_path, "virtufin-naming", edit).check().failures
    assert failure.rule == "dead-letters-leak-nothing"
    assert "backtest-engine" in failure.services


def test_a_failing_test_of_the_policy_fails_the_check(tmp_path):
    tests = {"acme-desk1": {"can_publish": "marketdata.v1.adapters.announce"}}
    (failure,) = edited(tmp_path, "marketdata", lambda data: data.update(tests=tests)).check().failures
    assert failure.message.endswith("but it cannot")


def test_a_dead_letter_is_judged_for_each_of_services_that_look_alike(tmp_path):
    subscription = {"topic": "orders.>", "dead_letter": "dlq.{tenant}"}
    workers = {
        f"w{n}": {"roles": "worker", "vars": {"tenant": f"t{n}"}, "dapr": {"subscriptions": subscription}}
        for n in range(3)
    }
    data = {
        "version": 1,
        "name": "tenants",
        "roles": ["worker"],
        "channels": {
            "orders": {"subjects": "orders.>", "subscribers": "worker"},
            "dead": {"subjects": "dlq.{tenant}", "publishers": "owner", "subscribers": "owner"},
        },
        "streams": {"orders": {"subjects": "orders.>"}, "dead": {"subjects": "dlq.>", "dead_letters": True}},
        "services": workers,
    }
    assert provision.load(write_policy(tmp_path, data)).check()
    workers["viewer"] = {"vars": {"tenant": "t2"}}
    (failure,) = provision.load(write_policy(tmp_path, data)).check().failures
    assert (failure.services, failure.subject) == (("viewer",), "dlq.t2")
