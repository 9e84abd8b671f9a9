"""A draft passes `check`, keeps each user's access or says that it does not, and never adds any."""

import random
from itertools import product

import pytest
import yaml

from provision import load
from provision.audit import load_setup
from provision.audit.draft import draft_policy
from provision.policy import ACTIONS
from tests.audit.random_configs import SUBJECTS, random_config
from tests.audit.wire import one_account, user, write

NONE = '{ deny: ">" }'


def drafted(folder, text, *more):
    setup = load_setup([write(folder, text), *more])
    draft = draft_policy(setup, "shop")
    policy = load(write(folder, draft.policy, "policy.yaml"))
    assert policy.check().ok
    assert "hunter2" not in draft.policy
    return setup, policy, [each.text for each in draft.not_carried]


def test_users_with_the_same_rights_share_a_role(tmp_path):
    reads = f'publish: {NONE}, subscribe: {{ allow: ["orders.>", "news"], deny: "orders.vip.>" }}'
    reordered = reads.replace('"orders.>", "news"', '"news", "orders.>"')
    writer = user("till", f'publish: "orders.>", subscribe: {NONE}')
    setup, policy, lost = drafted(tmp_path, one_account(user("a", reads), user("b", reordered), writer))
    assert lost == []
    assert [service.roles for service in policy.policy.services.values()] == [("like-a",), ("like-a",), ()]
    for question in product(("a", "b", "till"), ACTIONS, ("orders.new", "orders.vip.x", "news", "other")):
        assert policy.can(*question).allowed == setup.can(*question).allowed


def test_requests_stay_requests(tmp_path):
    asker = user("shop", 'publish: "prices.get", subscribe: "_INBOX.>"')
    answerer = user("prices", 'subscribe: "prices.get", allow_responses: true')
    _, policy, lost = drafted(tmp_path, one_account(asker, answerer))
    assert "prices.get" in policy.plan.services["shop"].may_request
    assert "prices.get" in policy.plan.services["prices"].may_answer
    assert lost == []


def test_the_draft_closes_a_leak_and_lists_what_it_leaves_out(tmp_path):
    board = user("'the board'", 'publish: ["$JS.API.>", "é"], subscribe: ["orders.*", "jobs workers"]')
    setup, policy, lost = drafted(tmp_path, one_account(board, user("till", 'publish: "orders.>", subscribe: []')))
    assert setup.can("the board", "subscribe", "orders.a.b")
    assert policy.can("the-board", "subscribe", "orders.a")
    assert not policy.can("the-board", "subscribe", "orders.a.b")
    expected = (
        "the name the board",
        "$JS.API.>",
        "publish é",
        "subscription to orders.>",
        "workers",
        "empty allow list",
    )
    assert sorted(next(word for word in expected if word in text) for text in lost) == sorted(expected)


def test_a_deny_for_the_queue_group_of_an_allow_is_kept_where_another_allow_overlaps_it(tmp_path):
    worker = user("worker", f'publish: {NONE}, subscribe: {{ allow: ["a.*.> q", "a.b.>"], deny: "a.*.c q" }}')
    _, policy, lost = drafted(tmp_path, one_account(worker))
    assert policy.can("worker", "subscribe", "a.z.z")
    assert not policy.can("worker", "subscribe", "a.z.c")
    assert any("a.b.c" in text for text in lost)  # NATS cannot give it back inside the deny.


def test_accounts_that_were_apart_stay_apart(tmp_path):
    both = 'publish: "orders.>", subscribe: "orders.>"'
    users = {"A": user("a", both), "B": user("b", both), "C": user("c")}
    config = "accounts {\n" + "".join(f"{name} {{ users: [{each}] }}\n" for name, each in users.items()) + "}"
    _, policy, lost = drafted(tmp_path, config)
    for writer, reader in product("abc", repeat=2):
        flow = policy.access.of(writer, "publish") & policy.access.of(reader, "subscribe")
        assert bool(flow) == (writer == reader)
    assert any("now start with" in text for text in lost)


def test_an_import_becomes_a_channel_and_a_stream_is_kept(tmp_path):
    config = f"""accounts {{
      A {{ jetstream: on, users: [{user("a", f'publish: "prices.>", subscribe: {NONE}')}]
           exports: [{{ stream: "prices.>" }}] }}
      B {{ users: [{user("b", f'publish: {NONE}, subscribe: "a.prices.eur"')}]
           imports: [{{ stream: {{ account: A, subject: "prices.>" }}, prefix: a }}] }} }}"""
    stream = write(tmp_path, '{"name": "PRICES", "subjects": ["prices.>"], "max_age": 60000000000}', "prices.json")
    _, policy, lost = drafted(tmp_path, config, stream)
    assert policy.can("b", "subscribe", "prices.eur")
    assert not policy.can("b", "subscribe", "prices.usd")
    assert policy.policy.streams["PRICES"].max_age == 60
    assert "the name a.prices.> in B: its users now use prices.>" in lost


@pytest.mark.parametrize("seed", range(12))
def test_a_random_account_loses_nothing_unlisted_and_gains_nothing(seed, tmp_path):
    text, _ = random_config(random.Random(seed), most_accounts=1, mappings=False)
    setup, policy, lost = drafted(tmp_path, text)
    for name, action, subject in product(setup.setup.users, ACTIONS, SUBJECTS):
        before, after = setup.can(name, action, subject).allowed, policy.can(name, action, subject).allowed
        assert before or not after
        assert after or not before or any(name in each.partition(":")[0] for each in lost), (name, action, subject)


@pytest.mark.parametrize("seed", range(12))
def test_any_random_set_up_gives_a_draft_that_passes(seed, tmp_path):
    setup, policy, _ = drafted(tmp_path, random_config(random.Random(seed))[0])
    assert policy.policy.services.keys() == setup.setup.users.keys()


def test_names_that_yaml_gives_a_meaning_stay_text_in_any_reader(tmp_path):
    users = [user(f"'{name}'", f'publish: "{name}", subscribe: "{name}.*"') for name in ("no", "007", "null")]
    draft = yaml.safe_load(draft_policy(load_setup([write(tmp_path, one_account(*users))]), "true").policy)
    assert (draft["name"], list(draft["services"])) == ("true", ["no", "007", "null"])
    assert draft["channels"]["007"] == {"subjects": ["007"], "publishers": ["007"]}
