"""Rules are proved on a set-up, through its imports, renames and mappings."""

from pathlib import Path

import pytest

from provision.audit import load_setup
from provision.diagnostics import BadInput
from tests.audit.wire import one_account, user, write

ACCOUNTS = Path(__file__).parent / "configs" / "accounts.conf"


def prove(folder, rule, config=ACCOUNTS):
    config = config if isinstance(config, Path) else write(folder, config)
    (proof,) = load_setup([config]).audit(write(folder, f"invariants:\n  rule: {{{rule}}}", "rules.yaml")).proofs
    return proof


@pytest.mark.parametrize(
    ("rule", "user_at_fault", "subject"),
    [
        pytest.param(
            "who: trader, never: {publish: 'orders.x.silver'}", "trader", "orders.x.silver", id="service-import"
        ),
        pytest.param(
            "who: trader, never: {publish: 'orders.*.gold'}, trailing_star: token", None, None, id="deny-renamed"
        ),
        pytest.param(
            "who: viewer, never: {subscribe: 'old.prices.>'}", "viewer", "old.prices.close.x", id="mapping-and-prefix"
        ),
        pytest.param(
            "who: feed, never: {publish: 'feed.prices.eur'}", "feed", "feed.prices.eur", id="name-in-the-importer"
        ),
        pytest.param("who: CLIENTS, never: {subscribe: 'vault.>'}", "trader", "vault.x", id="who-names-an-account"),
        pytest.param(
            "who: CLIENTS, everyone_but: trader, never: {subscribe: 'vault.>'}", None, None, id="everyone-but"
        ),
        pytest.param("who: desk, only: {subscribe: 'orders.>'}", "desk", None, id="through-a-consumer"),
        pytest.param("who: guest, only: {publish: []}", None, None, id="only-nothing"),
    ],
)
def test_a_rule_follows_the_message(tmp_path, rule, user_at_fault, subject):
    failures = prove(tmp_path, rule).failures
    assert [failure.services[0] for failure in failures] == [user_at_fault] * bool(user_at_fault)
    assert not subject or failures[0].subject == subject


def test_a_failure_cites_the_import(tmp_path):
    (failure,) = prove(tmp_path, "who: trader, never: {publish: 'orders.x.silver'}").failures
    lines = ACCOUNTS.read_text().splitlines()
    assert any("buy.$2.$1" in lines[citation.at.line - 1] for citation in failure.because)


def test_inboxes_do_not_break_an_only(tmp_path):
    config = one_account(user("a", 'publish: "a.>", subscribe: ["b.>", "_INBOX.>"]'))
    assert prove(tmp_path, "who: a, only: {subscribe: 'b.>'}", config).holds


def test_a_reply_subject_breaks_a_rule_though_it_is_no_publish(tmp_path):
    config = one_account(user("a", 'publish: "$JS.API.INFO"'), more="jetstream: enabled")
    assert not prove(tmp_path, "who: a, never: {publish: 'live.>'}", config).holds
    verdict = load_setup([write(tmp_path, config)]).can("a", "publish", "live.x")
    assert not verdict.allowed
    assert "reply subject" in verdict.because[-1].text


@pytest.mark.parametrize("rule", ["single_writer: 'x.>'", "no_flow: {from: 'hyp.>', to: 'live.>'}"])
def test_accounts_that_nothing_joins_share_no_subject(tmp_path, rule):
    first = user("a", 'publish: "x.>", subscribe: "hyp.>"')
    second = user("b", 'publish: ["x.>", "live.>"], subscribe: "x.>"')
    assert not prove(tmp_path, rule, one_account(first, second)).holds
    assert prove(tmp_path, rule, f"accounts {{ A {{ users: [{first}] }}, B {{ users: [{second}] }} }}").holds


def test_a_callout_leaves_a_rule_unproved(tmp_path):
    callout = (
        "auth_callout { issuer: ABJHLOVMPA4CI6R5KLNGOB4GSLNIY7IOUPAJC4YFNDLQVIOBYQGUWVLA, auth_users: [a] }\n  users"
    )
    config = one_account(user("a", 'publish: "a.>"'))
    assert prove(tmp_path, "who: everyone, never: {publish: 'live.>'}", config).holds
    (failure,) = prove(tmp_path, "who: everyone, never: {publish: 'live.>'}", config.replace("users", callout)).failures
    assert "not proved: an auth callout" in failure.message


def test_a_leaf_node_leaves_a_rule_unproved(tmp_path):
    config = one_account(user("a", 'publish: "a.>"')) + "\nleafnodes { port: 7422 }"
    (failure,) = prove(tmp_path, "who: everyone, never: {publish: 'live.>'}", config).failures
    assert "not proved: a leaf node" in failure.message


def test_a_misspelt_name_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match=r"(?s)rules\.yaml:2:.*write 'trader'"):
        prove(tmp_path, "who: tradr, never: {publish: 'a.>'}")
