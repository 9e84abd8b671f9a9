"""What `render` writes audits clean, and the audit reads from it what the policy says."""

import pytest

from provision import BadInput, load
from provision.audit import load_setup
from provision.audit.draft import draft_policy
from provision.credentials import Key, jwt
from provision.credentials.keys import OPERATOR
from provision.policy import ACTIONS
from provision.subjects import SubjectSet
from tests.audit.wire import write
from tests.support.cli import POLICIES, provision


@pytest.fixture(scope="module", params=["virtufin.yaml", "marketdata.yaml", "gateways/split.yaml"])
def rendered(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    assert provision("render", POLICIES / request.param, "--out", folder).returncode == 0
    return load(POLICIES / request.param), folder


def test_it_has_no_leak(rendered):
    policy, folder = rendered
    result = load_setup([folder]).audit()
    assert (result.ok, result.complete, result.users) == (True, True, len(policy.plan.services))
    assert {warning.rule for warning in result.warnings} <= {"never-expires"}


def test_each_user_reaches_what_its_service_is_granted(rendered):
    """A grant to subscribe shows in the files only as far as someone can publish to it."""
    policy, folder = rendered
    access, services = load_setup([folder]).questions.access, policy.plan.services.values()
    published = SubjectSet.union(service.may_publish for service in services)
    for service in services:
        writes, reads = (access.of(service.name, action).unreserved() for action in ACTIONS)
        assert writes <= service.may_publish <= writes, service.name
        assert service.may_subscribe & published <= reads <= service.may_subscribe, service.name


def test_an_import_carries_the_real_access_over(rendered, tmp_path):
    policy, folder = rendered
    draft = draft_policy(load_setup([folder]), "again")
    assert not any(inner in draft.policy for inner in ("_COPY", "_IN.", "_OUT", "_ASK", "_R_", "_DELIVER"))
    assert any("streams" in each.text for each in draft.not_carried)
    again = load(write(tmp_path, draft.policy, "policy.yaml"))
    assert again.check().ok
    published = SubjectSet.union(service.may_publish for service in policy.plan.services.values())
    for name, service in policy.plan.services.items():
        drafted = again.plan.services[name]
        assert drafted.may_publish <= service.may_publish <= drafted.may_publish, name
        assert service.may_subscribe & published <= drafted.may_subscribe <= service.may_subscribe, name


def test_it_is_not_imported_together_with_another_set_up(rendered, tmp_path):
    config = write(tmp_path, "accounts { SHOP { users: [{user: till}] } }")
    with pytest.raises(BadInput, match="one at a time"):
        draft_policy(load_setup([rendered[1], config]), "both")


def test_a_hole_that_is_edited_in_is_found(rendered, tmp_path):
    """The control: the audit does look at these accounts."""
    path = next(
        each
        for each in sorted((rendered[1] / "accounts").iterdir())
        if "exports" in jwt.decode(each.read_text())["nats"]
    )
    claims = jwt.decode(path.read_text())
    claims["nats"]["exports"][0]["token_req"] = False
    (tmp_path / "later.jwt").write_text(jwt.sign(claims, Key.random(OPERATOR), claims["iat"] + 1))
    assert [leak.rule for leak in load_setup([rendered[1], tmp_path]).audit().leaks] == ["public-export"]
