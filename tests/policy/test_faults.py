"""Each mistake is reported at its line, with a cause and a fix."""

import pytest

import provision
from tests.support.cli import provision as run
from tests.support.random_policy import write_policy

HEAD = "version: 1\nname: shop\ntrailing_star: token\nroles: [reader, writer]\n"
SERVICES = "services: {web: {roles: [writer]}}\n"


def faults(tmp_path, text):
    with pytest.raises(provision.BadInput) as caught:
        provision.load(write_policy(tmp_path, text))
    return caught.value.diagnostics


def channel(subjects):
    return f"{SERVICES}channels:\n  orders:\n    publishers: [writer]\n    subjects: {subjects}\n"


@pytest.mark.parametrize(
    ("body", "line", "cause", "fix"),
    [
        pytest.param(SERVICES + "chanels: {}\n", 6, "no key 'chanels'", "'channels'", id="unknown-key"),
        pytest.param("services:\n  web: {}\n  web: {}\n", 7, "repeated; it is first on line 6", "merge", id="repeated"),
        pytest.param("services:\n  web: {roles: [writter]}\n", 6, "not declared", "'writer'", id="undeclared-role"),
        pytest.param("services:\n  ../web: {}\n", 6, "not safe in a path", "letters", id="path-in-name"),
        pytest.param("services:\n  a.b: {}\n", 6, "not safe", "letters", id="dot-in-name"),
        pytest.param("services:\n  web: {}\n  Web: {}\n", 7, "would share files", "letter case", id="case-only"),
        pytest.param("services:\n  My_App: {dapr: {}}\n", 6, "Kubernetes would refuse", "lower-case", id="app-id"),
        pytest.param("services:\n  everyone: {}\n", 6, "word of the policy language", "another", id="keyword"),
        pytest.param("services:\n  reader: {}\n", 6, "also a role", "rename", id="role-and-service"),
        pytest.param("services:\n  web: {vars: {tenant: a.b}}\n", 6, "would widen", "one literal", id="dot-in-value"),
        pytest.param("services:\n  web: {vars: {tenant: '*'}}\n", 6, "would widen", "one literal", id="star-value"),
        pytest.param("services:\n  web: {vars: {tenant: a b}}\n", 6, "a space", "remove", id="space-in-value"),
        pytest.param("services:\n  web: {vars: {tenant: }}\n", 6, "is empty", "one token", id="empty-value"),
        pytest.param("services: [web]\n", 5, "is a list", "a mapping", id="wrong-shape"),
        pytest.param(channel("[a..b]"), 9, "empty token", "stray dot", id="empty-token"),
        pytest.param(channel("[a.>.b]"), 9, "before its last token", "use `*`", id="tail-in-the-middle"),
        pytest.param(channel("[a.b*]"), 9, "wildcard inside", "token of its own", id="partial-wildcard"),
        pytest.param(channel("[$JS.API.>]"), 9, "reserved", "remove", id="reserved"),
        pytest.param(channel("['a.{tennant}']"), 9, "no service has a value", "vars", id="unknown-value"),
        pytest.param(channel("['a.{service}-x']"), 9, "braces", "whole token", id="partial-value"),
        pytest.param(channel("[]"), 9, "lists no subject", "add one", id="no-subject"),
        pytest.param(channel("a.b, c.d"), 9, "a comma", "as a list", id="list-without-brackets"),
        pytest.param(channel("[*.x]"), 9, "unquoted `*`", '"*.x"', id="unquoted-star"),
        pytest.param(channel("[>]"), 9, "unquoted `>`", '">"', id="unquoted-tail-in-flow"),
        pytest.param(channel("\n      - >"), 10, "unquoted `>`", '">"', id="unquoted-tail-in-block"),
        pytest.param(channel("[{service}.x]"), 9, "unquoted `{`", "quotes", id="unquoted-value"),
        pytest.param(channel("[a.{service}]"), 9, "unquoted `{`", "quotes", id="unquoted-value-at-end"),
        pytest.param(channel("[{service}]"), 9, "unquoted `{`", "quotes", id="unquoted-value-alone"),
        pytest.param(channel("[\u201ca.b\u201d]"), 9, "curly quote", "straight quotes", id="curly-quotes"),
        pytest.param(channel("[a.\u200bb]"), 9, "ZERO WIDTH SPACE", "delete it", id="invisible"),
        pytest.param(channel("[sc.L\u0406VE]"), 9, "CYRILLIC", "plain ASCII", id="look-alike"),
        pytest.param(channel("['a\tb']"), 9, "a tab", "remove", id="tab-in-subject"),
        pytest.param("services:\n\tweb: {}\n", 6, "a tab indents", "spaces", id="tab-indent"),
        pytest.param(SERVICES + "```\n", 6, "Markdown fence", "delete", id="fence"),
        pytest.param("<<<<<<< HEAD\n" + SERVICES, 5, "merge conflict", "finish", id="conflict"),
        pytest.param("description:\u00a0x\n" + SERVICES, 5, "no-break space", "type", id="no-break-space"),
        pytest.param("services:\n  web:\u00a0{}\n", 6, "no-break space", "type", id="no-break-space-last"),
        pytest.param("services: !include more.yaml\n", 5, "starts a tag", "remove", id="tag"),
        pytest.param(channel("[!a b]"), 9, "starts a tag", "quotes", id="tag-in-a-subject"),
        pytest.param("description: &n ~\n*n : x\n" + SERVICES, 6, "not plain text", "quotes", id="empty-key"),
        pytest.param(SERVICES + "---\nroles: [x]\n", 7, "second YAML document", "include", id="two-documents"),
        pytest.param(SERVICES + "guards:\n  g: {who: [writer]}\n", 7, "states no rule", "never", id="empty-guard"),
        pytest.param(SERVICES + "guards:\n  g: {never: {publish: a}}\n", 7, "judges nobody", "who", id="no-who"),
        pytest.param(
            SERVICES + "guards:\n  g: {who: web, never: {publish: }}\n", 7, "no subject", "add", id="no-never"
        ),
        pytest.param(SERVICES + "streams:\n  s: {subjects: a, max_age: 5}\n", 7, "not a duration", "90s", id="no-unit"),
        pytest.param(SERVICES + "streams:\n  s: {max_age: 1h}\n", 7, "lacks `subjects`", "add", id="missing-key"),
        pytest.param(SERVICES + "tests:\n  wb: {can_publish: a}\n", 7, "not declared", "'web'", id="test-of-nobody"),
        pytest.param(
            SERVICES + "channels:\n  c: {subjects: a, publishers: owner}\n", 7, "has none", "role", id="owner"
        ),
    ],
)
def test_a_mistake_is_placed_and_explained(tmp_path, body, line, cause, fix):
    assert [f for f in faults(tmp_path, HEAD + body) if f.at.line == line and cause in f.cause and fix in f.fix]


def test_a_last_star_needs_a_stated_meaning(tmp_path):
    (fault,) = faults(tmp_path, HEAD.replace("trailing_star: token\n", "") + channel("[a.*]"))
    assert "trailing_star: subtree" in fault.fix


def test_a_rule_needs_the_judged_services_value(tmp_path):
    text = HEAD + "services: {web: {}, desk: {vars: {tenant: a}}}\n"
    text += "invariants:\n  own: {who: everyone, only: {publish: ['t.{tenant}']}}\n"
    with pytest.raises(provision.BadInput, match=r"judges web, which has no value for \{tenant\}"):
        provision.load(write_policy(tmp_path, text))


def test_all_faults_come_in_one_run_and_nothing_is_written(tmp_path):
    text = HEAD + "services:\n  web: {roles: [nobody], colour: red}\n  web: {}\nchannels:\n  c: {subjects: [a..b]}\n"
    result = run("render", write_policy(tmp_path, text), "--out", tmp_path / "out")
    assert result.returncode == 2
    assert [line.split(":")[1] for line in result.stderr.splitlines()[::2]] == ["6", "6", "7", "9"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ["", "# nothing\n", "version: 2\nname: a\nservices: {}\n", "- a\n", "just text"])
def test_what_is_no_policy_is_refused(tmp_path, text):
    assert faults(tmp_path, text)


def test_a_file_in_a_legacy_encoding_is_named(tmp_path):
    (tmp_path / "p.yaml").write_bytes((HEAD + "# caf\xe9\n" + SERVICES).encode("cp1252"))
    with pytest.raises(provision.BadInput, match=r"p.yaml:5:1: .*UTF-8"):
        provision.load(tmp_path / "p.yaml")


def test_a_misspelt_trailing_star_is_one_fault(tmp_path):
    (fault,) = faults(tmp_path, HEAD.replace("token", "Token") + channel("[a.*, b.*]"))
    assert fault.fix == "write `subtree` or `token`"


def test_a_secret_given_as_a_policy_is_not_shown(tmp_path):
    write_policy(tmp_path, "SUAHUNTER2", "seed.nk")
    (fault,) = faults(tmp_path, HEAD + "include: seed.nk")
    assert "HUNTER2" not in str(fault)
