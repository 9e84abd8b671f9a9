import json

import pytest
import yaml
from sarif_pydantic import Sarif

import provision
from tests.support.cli import POLICIES
from tests.support.random_policy import write_policy
from tests.support.review import commit_all, diff, example, fleet, policy, run


def messages(result):
    return {section: [change.message for change in changes] for section, changes in result.sections.items()}


def test_promoting_a_strategy_shows_that_and_nothing_else(tmp_path):
    new = example()
    new["services"]["research-strategy"]["roles"] = ["production", "strategy"]
    new["services"]["research-strategy"]["dapr"]["subscriptions"].pop()
    result = diff(tmp_path, example(), new)
    assert messages(result) == {
        "gained": ["research-strategy may now publish sc.LIVE.trading.>"],
        "lost": ["research-strategy may no longer subscribe hyp.*.exchange.>"],
        "stored": [
            "research-strategy: in stream 'replay', the consumer for hyp.*.exchange.> is removed, with its backlog"
        ],
    }
    assert not result.ok
    assert result.gained[0].cause.startswith("it now holds the role production, so guard 'live-is-elevated' no longer")
    assert "roles:" in (tmp_path / "new.yaml").read_text().splitlines()[result.gained[0].at.line - 1]


def test_a_renamed_tier_is_an_empty_diff(tmp_path):
    renamed = write_policy(tmp_path, (POLICIES / "virtufin.yaml").read_text().replace("production", "real"))
    result = run("diff", POLICIES / "virtufin.yaml", renamed)
    assert (result.code, result.out) == (0, "No change in access, rules or stored data.\n")


def rules(*entries, section="invariants"):
    named = {f"rule{number}": yaml.safe_load(f"{{{entry}}}") for number, entry in enumerate(entries)}
    return policy(roles=["writer", "reader", "admin", "root"], **{section: named})


NEVER = "never: {publish: [a.>, b.>]}"
FLOW = "no_flow: {from: [a.>, b.>], to: [c.>]}"
RULES = {
    "removed": ([f"who: reader, {NEVER}"], [], "no longer keeps billing from publishing a.>, b.>"),
    "narrowed": ([f"who: reader, {NEVER}"], ["who: reader, never: {publish: [a.>, b.*]}"], "b.> except b.*"),
    "split": ([f"who: reader, {NEVER}"], [f"who: reader, never: {{publish: [{p}.>]}}" for p in "ab"], None),
    "widened": ([f"who: reader, {NEVER}"], ["who: everyone, only: {publish: [orders.>]}"], None),
    "only-widened": (["who: web, only: {publish: [a.b]}"], ["who: web, only: {publish: [a.>]}"], "a.> except a.b"),
    "role-to-its-holders": ([f"who: reader, {NEVER}"], [f"who: billing, {NEVER}"], "a new service that holds reader"),
    "holder-to-its-role": ([f"who: billing, {NEVER}"], [f"who: reader, {NEVER}"], None),
    "way-out-for-later": ([f"who: everyone, {NEVER}"], [f"everyone_but: admin, {NEVER}"], "that holds admin from"),
    "two-ways-out": (
        [f"who: everyone, {NEVER}"],
        [f"everyone_but: admin, {NEVER}", f"everyone_but: root, {NEVER}"],
        "that holds admin and root from",
    ),
    "single-writer": (["single_writer: [a.>]"], ["single_writer: [a.*]"], "a single writer for a.> except a.*"),
    "flow-narrowed": ([FLOW], ["no_flow: {from: [a.>], to: [c.>]}"], "keeps b.> from flowing into c.>"),
    "flow-split": ([FLOW], [f"no_flow: {{from: [{p}.>], to: [c.>]}}" for p in "ab"], None),
    "flow-ignoring": ([FLOW], [FLOW[:-1] + ", ignoring: [d.>]}"], "by way of d.>"),
}


@pytest.mark.parametrize(("old", "new", "expected"), RULES.values(), ids=RULES)
def test_rules_are_compared_by_meaning(tmp_path, old, new, expected):
    result = diff(tmp_path, rules(*old), rules(*new))
    assert result.ok == (expected is None)
    assert [expected in change.message for change in result.weakened] == ([True] if expected else [])


def test_a_guard_does_not_stand_in_for_an_invariant(tmp_path):
    new = example()
    del new["invariants"]["production-never-reads-hyp"]
    assert [change.rule for change in diff(tmp_path, example(), new).weakened] == ["production-never-reads-hyp"]


@pytest.mark.parametrize("entry", [{"roles": []}, {"roles": ["reader"], "acts_for": ["idle"]}])
def test_a_service_that_slips_out_of_a_rule_weakens_it(tmp_path, entry):
    old, new = rules(f"who: reader, {NEVER}"), rules(f"who: reader, {NEVER}")
    old["services"]["idle"] = new["services"]["idle"] = {}
    new["services"]["billing"] = entry
    assert [change.services for change in diff(tmp_path, old, new).weakened] == [("billing",)]


REFUSED = {"billing": {"cannot_publish": ["orders.new"]}}


@pytest.mark.parametrize(
    ("new", "sections"),
    [
        pytest.param(policy(), ["weakened"], id="deleted"),
        pytest.param(
            policy(tests={"web": {"cannot_subscribe": "orders.new"}}), ["weakened", "strengthened"], id="moved"
        ),
        pytest.param(rules("who: reader, never: {publish: [orders.>]}"), ["strengthened"], id="now-an-invariant"),
        pytest.param(
            policy("services: {web: {roles: writer}, billing: {roles: [reader, writer]}}"), ["gained"], id="granted"
        ),
        pytest.param(policy("services: {web: {roles: writer}}"), ["lost", "orphaned"], id="service-gone"),
        pytest.param(policy(tests=REFUSED | {"web": {"can_publish": "orders.new"}}), [], id="kept"),
    ],
)
def test_a_test_of_a_refusal_counts_as_a_rule(tmp_path, new, sections):
    result = diff(tmp_path, policy(tests=REFUSED), new)
    assert list(result.sections) == sections
    assert result.ok == {"weakened", "gained"}.isdisjoint(sections)
    assert all(change.message.endswith("billing cannot publish orders.new") for change in result.weakened)


def test_rules_built_to_blow_up_the_search_are_refused(tmp_path):
    roles = [f"r{number}" for number in range(24)]
    old = policy(roles=["writer", "reader", *roles], invariants={"all": {"who": "everyone", "never": {"publish": "a"}}})
    new = old | {"invariants": {role: {"everyone_but": role, "never": {"publish": "a"}} for role in roles}}
    with pytest.raises(provision.BadInput, match="too many rules with `everyone_but`"):
        diff(tmp_path, old, new)


def test_becoming_a_responder_widens_access(tmp_path):
    old = policy("channels: {ask: {subjects: [ask], requesters: [web], subscribers: [billing]}}")
    new = policy("channels: {ask: {subjects: [ask], requesters: [web], responders: [billing]}}")
    assert messages(diff(tmp_path, old, new)) == {"gained": ["billing may now answer what it reads on ask"]}


def test_sharing_a_gateway_shows_what_each_caller_gains():
    old, new = provision.load(POLICIES / "virtufin.yaml"), provision.load(POLICIES / "gateways" / "split.yaml")
    [change] = [
        c
        for c in old.diff(new).gained
        if "dashboard" in c.services and c.action == "subscribe" and "hyp.a.exchange.b" in c.subjects
    ]
    assert change.cause == "it now shares the gateway virtufin-api-nonprod"
    assert new.diff(old).ok


def test_each_caller_of_a_large_gateway_gains_the_subjects_of_the_others(tmp_path):
    callers = {f"s{number}": {"roles": ["writer"]} for number in range(70)}
    own = {"own": {"subjects": ["a.{service}.>"], "publishers": ["owner"]}}
    old = policy(channels=own, services=callers | {"gateway": {}})
    gained = diff(tmp_path, old, old | {"services": callers | {"gateway": {"acts_for": ["writer"]}}}).gained
    for name in ("s0", "s69"):
        subjects = [change.subjects for change in gained if name in change.services]
        told = {other for other in (*callers, "gateway") if any(f"a.{other}.x" in each for each in subjects)}
        assert told == {*callers, "gateway"} - {name}
        assert sum(len(each.terms) for each in subjects) == 1


def test_a_topic_that_loses_its_last_writer(tmp_path):
    result = diff(tmp_path, policy(), policy("services: {billing: {roles: [reader]}}"))
    [orphan] = result.orphaned
    assert (orphan.message, orphan.services) == ("no writer is left for orders.>", ("billing",))
    assert (result.ok, result.removed_services) == (True, ("web",))


def stored(topic="orders.>", **streams):
    services = {
        "web": {"roles": ["writer"]},
        "billing": {"roles": ["reader"], "dapr": {"subscriptions": {"topic": topic}}},
    }
    return policy(services=services, streams=streams or {"all": {"subjects": ["orders.>"], "max_age": "7d"}})


@pytest.mark.parametrize(
    ("new", "expected", "loses"),
    [
        (stored(all={"subjects": ["orders.>"], "max_age": "90m"}), "shortened: max_age goes from 7d to 90m", True),
        (stored(all={"subjects": ["orders.>"]}), "lengthened: max_age goes from 7d to no limit", False),
        (stored(all={"subjects": ["orders.>"], "max_age": "1w", "when_full": "drop_old"}), "now drops old", True),
        (stored(other={"subjects": ["orders.>"]}), "stream 'all' is removed", True),
        (stored(other={"subjects": ["orders.>"]}), "stream 'other' takes over orders.> from stream 'all'", False),
        (stored("orders.eu.>"), "the consumer for orders.> is replaced by one for orders.eu.>, which leaves out", True),
    ],
)
def test_effects_on_stored_data(tmp_path, new, expected, loses):
    result = diff(tmp_path, stored(), new)
    assert [change.loses_data for change in result.stored if expected in change.message] == [loses]
    assert result.ok


def test_a_new_service_in_a_fleet_is_a_few_lines(tmp_path):
    new = fleet(200)
    new["services"]["newcomer"] = {"roles": ["infrastructure"]}
    gained = diff(tmp_path, fleet(200), new).gained
    assert [len(change.services) for change in gained] == [1, 1, 199]
    assert gained[2].message.endswith("and 196 more may now subscribe newcomer.infra.>, newcomer.lifecycle")


def test_a_value_that_only_the_other_policy_names_is_not_grouped_with_the_rest(tmp_path):
    def desks(tenants, **channel):
        services = {name: {"vars": {"tenant": tenant}} for name, tenant in zip("abc", tenants, strict=True)}
        return policy(services=services, channels={"own": channel}, streams={"all": {"subjects": ["t.>"]}})

    old = desks("xyz", subjects=["t.{tenant}"], subscribers=["owner"])
    [lost] = diff(tmp_path, old, desks("uvw", subjects=["t.y"], subscribers=["everyone"])).lost
    assert lost.services == ("a", "c")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """At HEAD the included file grants billing nothing; on the disk it does."""
    (folder := tmp_path / "policies").mkdir()
    write_policy(folder, policy(include=["../teams/billing.yaml"]))
    (tmp_path / "teams").mkdir()
    write_policy(tmp_path / "teams", "channels: {}\n", "real.yaml")
    (tmp_path / "teams" / "billing.yaml").symlink_to("real.yaml")
    commit_all(tmp_path)
    write_policy(
        tmp_path / "teams", "channels:\n  refunds: {subjects: [refunds], publishers: [billing]}\n", "real.yaml"
    )
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_revision_brings_its_own_includes(repository, monkeypatch):
    result = run("diff", "HEAD:policies/policy.yaml", "policies/policy.yaml", "--format", "json")
    [gain] = json.loads(result.out)["gained"]
    assert (result.code, gain["subjects"], gain["at"]["file"]) == (1, ["refunds"], "teams/billing.yaml")
    monkeypatch.chdir("policies")
    for spelling in ("HEAD:./policy.yaml", "HEAD:policies/policy.yaml", f"HEAD:{repository}/policies/policy.yaml"):
        assert run("diff", "policy.yaml", spelling).code == 0
        assert provision.load(spelling[5:], revision="HEAD").diff("policy.yaml").gained


def test_sarif_points_into_the_new_policy(repository):
    sides = ("HEAD:policies/policy.yaml", "policies/policy.yaml")
    for order, expected in ((1, ("error", "teams/billing.yaml")), (-1, ("note", "policies/policy.yaml"))):
        result = Sarif.model_validate_json(run("diff", *sides[::order], "--format", "sarif").out).runs[0].results[0]
        assert (result.level.value, result.locations[0].physical_location.artifact_location.uri) == expected


@pytest.mark.parametrize(
    ("old", "cause"),
    [
        ("nowhere:policies/policy.yaml", "no revision 'nowhere'"),
        (":policies/policy.yaml", "no revision ''"),
        ("HEAD:policies/other.yaml", "revision 'HEAD' has no such file"),
        ("HEAD:policies", "revision 'HEAD' has no such file"),
        ("HEAD:../policy.yaml", "revision 'HEAD' has no such file"),
        ("other.yaml", "No such file"),
    ],
)
def test_a_missing_side_is_bad_input(repository, old, cause):
    result = run("diff", old, "policies/policy.yaml")
    assert (result.code, cause in result.err) == (2, True)
