"""The warnings and notes of `check`."""

import re

import pytest
import yaml

import provision
from provision.advice import cost
from tests.support.cli import POLICIES
from tests.support.review import load, policy

ORDERS = "orders: {subjects: [orders.>], publishers: [writer], subscribers: [reader]}"
DEEP = "channels: {orders: {subjects: [orders.*.new], publishers: [writer], subscribers: [reader]}}\n"
DESKS = """
roles: [desk]
services:
  a: {roles: [desk], vars: {from: one, to: two}}
  b: {roles: [desk], vars: {from: two, to: one}}
channels:
  out: {subjects: ["mail.{to}"], publishers: [owner]}
  in: {subjects: ["mail.{from}"], subscribers: [owner]}
streams: {mail: {subjects: [mail.>]}}
"""


def channels(*more):
    return f"channels: {{{ORDERS}, {', '.join(more)}}}\n"


def never(pattern, section="guards", who="reader"):
    return f"{section}: {{g: {{who: [{who}], never: {{subscribe: [{pattern}]}}}}}}\n"


CASES = {
    "clean": ("", []),
    "no-reader": (channels("a: {subjects: [a.>], publishers: [web]}"), ["no-reader: a.> has publishers, but no"]),
    "no-writer": (channels("a: {subjects: [a.>], subscribers: [web]}"), ["no-writer: a.> has subscribers, but no"]),
    "other-side-elsewhere": (channels("a: {subjects: [orders.new], subscribers: [web]}"), []),
    "other-side-is-a-twin": (DESKS, []),
    "readers-do-not-answer": (channels("a: {subjects: [orders.ask], requesters: [billing]}"), ["but no responders"]),
    "empty": (channels("a: {subjects: [a.>]}"), ["empty-channel: channel 'a' names no"]),
    "all-excepted": (channels("a: {subjects: [a.b], except: [a.>], publishers: [web]}"), ["has no subject left"]),
    "covered": (
        channels("a: {subjects: [orders.new], subscribers: [reader]}"),
        ["covered-grant: reader gains nothing"],
    ),
    "covered-by-role": (channels("a: {subjects: [orders.new], subscribers: [billing]}"), ["billing gains nothing"]),
    "one-of-two-equals": (channels("a: {subjects: [orders.>], subscribers: [reader]}"), ["of channel 'a'"]),
    "covered-pattern": (channels("a: {subjects: [a.b, a.>], publishers: [web], subscribers: [billing]}"), ["a.b adds"]),
    "cancelled": (never("orders.>"), ["no-reader", "cancelled-grant: all that channel 'orders' grants reader"]),
    "cancelled-for-some": (
        never("orders.>", who="audit") + "services: {web: {roles: writer}, a: {roles: reader}, audit: {roles: reader}}",
        [],
    ),
    "guard-backs-up-an-absent-grant": (never("secrets.*"), []),
    "one-token-star": (DEEP + never("orders.*"), ["orders.* takes nothing away, because its last `*` is one token"]),
    "one-token-invariant": (DEEP + never("orders.*", "invariants"), ["billing can subscribe orders.x.new"]),
    "one-token-top": (never("orders.*"), ["orders.* covers only the top of a grant"]),
    "one-token-on-purpose": (never("orders.*") + "topics: [orders.new]", []),
    "subtree-star": (never("orders.eu.*") + "trailing_star: subtree", []),
    "no-topic": ("topics: [order.new]", ["matches-no-topic: orders.> matches nothing"]),
    "unused-role": ("roles: [writer, reader, idle]", ["unused-role: no service holds the role 'idle'"]),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_warnings(tmp_path, text, expected):
    result = load(tmp_path, policy(text)).check()
    assert result.ok
    assert len(result.warnings) == len(expected), result.warnings
    for warning, part in zip(result.warnings, expected, strict=True):
        assert part in f"{warning.rule}: {warning.message}"
        assert warning.at.line and warning.fix


@pytest.mark.parametrize("name", ["virtufin", "virtufin-naming", "marketdata", "gateways/split"])
def test_the_shipped_policies_have_no_warning(name):
    assert provision.load(POLICIES / f"{name}.yaml").check(strict=True)


def test_notes_on_subscriptions_and_gateways():
    notes = provision.load(POLICIES / "gateways" / "split.yaml").check().notes

    def said(rule, service=None):
        return " ".join(n.message for n in notes if n.rule == rule and (not service or service in n.services))

    assert "except sc.LIVE.trading.order.submitted" in said("trimmed-subscription", "simulated-executor")
    assert not said("trimmed-subscription", "live-executor")
    assert "act.exchange.>" in said("topic-spelling")
    assert "submitted" not in said("topic-spelling")
    assert "a restart misses some" in said("runtime-topics", "virtufin-api-prod")
    assert "hyp.*.exchange.>" in said("shared-gateway", "dashboard").partition("subscribe")[2]
    assert "hyp" not in said("shared-gateway", "paper-trader").partition("subscribe")[2]


@pytest.mark.parametrize(
    "more",
    [
        "",
        "streams: {orders: {subjects: [orders.big.>]}}",
        'channels: {a: {subjects: ["{service}.beat.*"], publishers: [owner], subscribers: [reader, writer]}}',
    ],
)
def test_the_printed_stream_ends_a_product_of_imports(tmp_path, more):
    services = {f"{role}{number}": {"roles": [role]} for role in ("writer", "reader") for number in range(12)}
    data = policy(more, services=services)
    if data.get("streams"):
        data["channels"]["orders"]["except"] = ["orders.big.>"]
    [warning] = load(tmp_path, data).check().warnings
    assert re.search(r"its (12|24) writers and \1 readers need \d{3} imports", warning.message)
    data["streams"] = data.get("streams", {}) | yaml.safe_load(warning.message.split("`")[1])["streams"]
    result = load(tmp_path, data | {"trailing_star": "token"}).check(strict=True)
    assert (result.ok, result.notes) == (True, ())


def test_more_services_than_one_cluster_holds(tmp_path, monkeypatch):
    loaded = load(tmp_path, policy())
    for most, rules in ((2, []), (1, ["many-services"])):
        monkeypatch.setattr(cost, "MOST_SERVICES", most)
        assert [warning.rule for warning in loaded.check().warnings] == rules
