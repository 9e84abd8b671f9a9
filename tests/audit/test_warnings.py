"""Poor hygiene is a warning, with its line, and does not fail the audit."""

import pytest

from provision.audit import load_setup
from provision.diagnostics import BadInput
from tests.audit.wire import write

HASH = '"$2a$11$W2zko751KUvVy59mUTWmpOdWjpEm5qhcCZRd05GjI/sSOT.xtiHyG"'
COMPONENT = """---
kind: Configuration
---
apiVersion: dapr.io/v1alpha1
kind: Component
spec:
  type: pubsub.jetstream
  metadata:
    - {{name: natsUrl, value: "nats://localhost:4222"}}
    - {{{}}}
"""


def user(permissions):
    return f"authorization {{ users: [{{ user: a, permissions: {{\n{permissions}\n}} }}] }}"


def accounts(export, subject):
    return f"""accounts {{ A {{ users: [{{ user: a }}], exports: [{{ {export} }}] }}
      B {{ imports: [{{ stream: {{ account: A, subject: "{subject}" }} }}] }}, C {{}} }}"""


@pytest.mark.parametrize(
    ("rule", "poor", "sound"),
    [
        (
            "clear-password",
            "authorization { user: a\npassword: hunter2 }",
            f"authorization {{ user: a, password: {HASH} }}",
        ),
        ("clear-password", "authorization {\ntoken: hunter2 }", "authorization { token: $FROM_ENVIRONMENT }"),
        (
            "cancelled-allow",
            user('publish: { allow: "a.b", deny: "a.>" }'),
            user('publish: { allow: "a.>", deny: "a.b" }'),
        ),
        ("odd-subject", user("publish: { deny: \u201clive.>\u201d }"), user("publish: { deny: 'live.>' }")),
        ("odd-subject", user("publish: { deny: live* }"), user("publish: { deny: live.* }")),
        ("queue-permission", user('subscribe: "a.b workers"'), user('subscribe: "a.b"')),
        ("empty-allow-list", user("subscribe: []"), user("publish: [], allow_responses: true")),
        (
            "dead-import",
            accounts('stream: "a.*", accounts: [B]', "a.>"),
            accounts('stream: "a.>", accounts: [B]', "a.*"),
        ),
        ("dead-import", accounts('stream: "a", accounts: [C]', "a"), accounts('stream: "a", accounts: [C, B]', "a")),
        ("dead-import", *(accounts('stream: "a.*", account_token_position: 2 ', each) for each in ("a.C", "a.B"))),
        (
            "mapped-deny",
            user('publish: { deny: "a" }') + "\nmappings { a: b }",
            user('publish: { deny: "b" }') + "\nmappings { a: b }",
        ),
        ("ignored-permissions", "authorization { user: a\npermissions: { publish: a } }", user("publish: a")),
        (
            "unrestricted-user",
            "authorization { users: [\n{ user: a }, { user: b }] }",
            "authorization { users: [{ user: a }] }",
        ),
        (
            "unknown-rights",
            "authorization { user: a }\nleafnodes { port: 7422 }",
            "authorization { user: a }\nleafnodes {}",
        ),
    ],
)
def test_in_a_config(tmp_path, monkeypatch, rule, poor, sound):
    monkeypatch.setenv("FROM_ENVIRONMENT", "hunter2")
    result = load_setup([write(tmp_path, poor)]).audit()
    assert [(warning.rule, warning.at.line) for warning in result.warnings] == [(rule, 2)]
    assert result.ok
    assert "hunter2" not in repr(result)
    assert load_setup([write(tmp_path, sound)]).audit().warnings == ()


@pytest.mark.parametrize(
    ("rule", "poor", "sound"),
    [
        ("unknown-dapr-key", "name: durable_name, value: a", "name: durableName, value: a"),
        ("clear-password", "name: seedKey, value: hunter2", "name: seedKey, secretKeyRef: {name: nats, key: seed}"),
        ("dapr-scope-wildcard", "name: publishingScopes, value: 'app=a.*'", "name: publishingScopes, value: app=a.b"),
    ],
)
def test_in_a_dapr_component(tmp_path, rule, poor, sound):
    result = load_setup([write(tmp_path, COMPONENT.format(poor), "pubsub.yaml")]).audit()
    assert [(warning.rule, warning.at.line) for warning in result.warnings] == [(rule, 10)]
    assert "hunter2" not in repr(result)
    assert load_setup([write(tmp_path, COMPONENT.format(sound), "pubsub.yaml")]).audit().warnings == ()


def test_components_alone_prove_nothing(tmp_path):
    rules = write(tmp_path, "invariants: {quiet: {who: everyone, never: {publish: a}}}", "rules.yaml")
    result = load_setup([write(tmp_path, COMPONENT.format("name: name, value: a"), "pubsub.yaml")]).audit(rules)
    assert (result.ok, result.complete) == (False, False)


def test_a_broken_component_shows_no_secret(tmp_path):
    with pytest.raises(BadInput, match=r"pubsub\.yaml:\d+") as caught:
        load_setup([write(tmp_path, COMPONENT.format("name: token, value: *hunter2"), "pubsub.yaml")])
    assert "hunter2" not in str(caught.value)


def test_a_folder_is_read_as_its_servers_read_it(tmp_path):
    """An included file is no server of its own, and the nodes of a cluster list the same users."""
    write(tmp_path, "READ: { subscribe: a }\nauthorization { users: [{ user: a, permissions: $READ }] }", "auth.conf")
    write(tmp_path, "max_payload: 1MB", "limits.conf")
    for node in ("one", "two"):
        write(tmp_path, f"server_name: {node}\ninclude auth.conf\ninclude limits.conf", f"{node}.conf")
    result = load_setup([tmp_path]).audit()
    assert (result.ok, result.users) == (True, 1)
