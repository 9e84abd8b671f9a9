import pytest

import provision
from tests.support.random_policy import write_policy

MAIN = """\
version: 1
name: shop
trailing_star: subtree
include: [teams/pay.yaml]
roles: [trusted]
guards:
  vault: {everyone_but: trusted, never: {subscribe: [vault.*]}}
services: {keeper: {roles: trusted}, web: {}}
"""
SPY = "services: {spy: {}}\nchannels: {peek: {subjects: vault.>, subscribers: everyone}}\n"


def load(tmp_path, team, **others):
    (tmp_path / "teams").mkdir()
    for name, text in {"pay": team, **others}.items():
        write_policy(tmp_path / "teams", text, f"{name}.yaml")
    return provision.load(write_policy(tmp_path, MAIN))


def test_a_guard_reaches_into_an_included_file(tmp_path):
    policy = load(tmp_path, SPY)
    assert policy.can("keeper", "subscribe", "vault.a.b")
    verdict = policy.can("spy", "subscribe", "vault.a.b")
    assert not verdict
    assert {line.at.file.rsplit("/", 1)[1] for line in verdict.because} == {"pay.yaml", "policy.yaml"}


def test_an_included_trailing_star_does_not_narrow_another_files_guard(tmp_path):
    assert not load(tmp_path, SPY + "trailing_star: token\n").can("spy", "subscribe", "vault.a.b")


@pytest.mark.parametrize(
    "team",
    [
        pytest.param("guards: {vault: {who: web, never: {subscribe: x}}}", id="guard-again"),
        pytest.param("invariants: {vault: {who: web, never: {subscribe: x}}}", id="guard-as-invariant"),
        pytest.param("services: {web: {roles: trusted}}", id="role-for-anothers-service"),
        pytest.param("services: {trusted: {}}", id="service-named-as-the-exempt-role"),
    ],
)
def test_a_clash_names_both_places(tmp_path, team):
    with pytest.raises(provision.BadInput, match=r"pay.yaml:1:\d+: .*policy.yaml:\d+"):
        load(tmp_path, team)


def test_a_team_cannot_slip_past_a_guard_by_calling_itself_a_gateway(tmp_path):
    (failure,) = load(tmp_path, SPY.replace("spy: {}", "spy: {acts_for: keeper}")).check().failures
    assert (failure.rule, failure.services) == ("vault", ("spy",))


def test_a_file_that_two_others_include_is_read_once(tmp_path):
    policy = load(tmp_path, "include: [a.yaml, b.yaml]", a="include: ./b.yaml", b="services: {extra: {}}")
    assert sorted(policy.plan.services) == ["extra", "keeper", "web"]


@pytest.mark.parametrize(
    ("team", "message"),
    [
        ("include: ../policy.yaml", r"pay.yaml:1:10: .*cycle: .*policy.yaml -> .*pay.yaml -> .*policy.yaml"),
        ("include: gone.yaml", r"pay.yaml:1:10: cannot read .*gone.yaml: No such file"),
    ],
)
def test_a_broken_include_is_placed(tmp_path, team, message):
    with pytest.raises(provision.BadInput, match=message):
        load(tmp_path, team)
