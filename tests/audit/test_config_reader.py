"""The config reader, beside `nats-server -t`."""

import hashlib
import json
import subprocess

import pytest

from provision.audit.conf import read_config
from provision.cli import main
from provision.diagnostics import BadInput
from provision.textfile import read_text
from tests.support.programs import require


def plain(value):
    if isinstance(value.data, dict):
        return {key: plain(each) for key, each in value.data.items()}
    return [plain(each) for each in value.data] if isinstance(value.data, list) else value.data


def read(path, text=None):
    if text is not None:
        path.write_bytes(text.encode())
    return read_config(path, read_text(path))[0]


def server_check(path):
    return subprocess.run([require("nats-server"), "-t", "-c", path], capture_output=True, text=True)


def digest(values):
    """What `nats-server -t` prints: a hash of all that it parsed, as Go writes it in JSON."""
    text = json.dumps(values, sort_keys=True, separators=(",", ":"), ensure_ascii=False) + "\n"
    return hashlib.sha256(text.translate({ord(c): f"\\u{ord(c):04x}" for c in "<>&"}).encode()).hexdigest()


# The server lets any key pass once something refers to it, so `x` can hold whatever is to be compared.
@pytest.mark.parametrize(
    "written",
    [
        pytest.param("{a: 1, b = 2; c 3\n d\n:\n 4, \"e f\": 5, 'g' 6}", id="separators"),
        pytest.param("{ # one\n a: 1 // two\n // three\n b: [ # four\n 1 # five\n 2\n 3, ] }", id="comments"),
        pytest.param("[a#b, nats://h:4222, a.*.>, a{b, a=b, 1a, 3secret, 1kx, 10s]", id="bare-text"),
        pytest.param(
            r"""["a\t\"\\\x41", 'a\t"', a\x41, "", '', "two
lines", "$x"]""",
            id="quotes-and-escapes",
        ),
        pytest.param("{a: 1k, b: 2KB, c: 3Mi, d: -4, e: 1.5, f: 2g; g: 007}", id="numbers"),
        pytest.param("{a: 127.0.0.1:4222, b: 1.2.3, c: 2024-01-02T03:04:05Z}", id="addresses-and-dates"),
        pytest.param("[true, No, ON, off, yes, 'true', truth]", id="booleans"),
        pytest.param("(\n any { text\n)\n", id="block"),
        pytest.param("{a: 1, b: {a: 2, c: $a}, d: $a, e: [$b]}", id="variables-are-scoped"),
        pytest.param("{a: $2a$11$W2zko751KUvVy59mUTWmpO}", id="a-bcrypt-hash-is-no-variable"),
        pytest.param("{a: 1, a: 2}", id="the-last-key-wins"),
        pytest.param("{a: $FROM_ENVIRONMENT}", id="the-environment-is-config-text"),
        pytest.param("{a: 0, include ./part.conf\n c: $b}", id="include"),
        pytest.param("{INCLUDE 'part.conf'; include: 1}", id="include-is-a-keyword-before-a-space"),
        pytest.param("{ /a: 1 }", id="a-lone-slash-before-a-key-is-dropped"),
        pytest.param("{a: :4222, b = ?, c: {d: {e: {f: [g]}}}}", id="a-value-that-starts-like-a-separator"),
        pytest.param("[[a], [], {}, [{a: [b]}]]", id="nesting"),
        pytest.param("{a: 1\r\n b: [x,\r\n y]\r\n}", id="crlf"),
        pytest.param("{a: ;\n b: é}", id="empty-and-accented"),
    ],
)
def test_values_are_the_servers(tmp_path, monkeypatch, written):
    monkeypatch.setenv("FROM_ENVIRONMENT", "[a, {b: 1}]")
    (tmp_path / "part.conf").write_text("a: 1\nb: [2 ]")
    path = tmp_path / "server.conf"
    values = read(path, f"x: {written}\naccounts: {{ a: $x, b: {{ u: $a, u: {{}}, limits: $u }} }}\n")
    checked = server_check(path)
    assert digest(plain(values)) in checked.stdout + checked.stderr


@pytest.mark.parametrize(
    "text",
    ["port: 4222;", "{ port: 4222 }", "{\n}\n{ port: 4222 }", "port: 4222 }\ndebug: on", "port: 1\n}\n"],
)
def test_odd_tops_of_a_file_are_accepted(tmp_path, text):
    read(tmp_path / "server.conf", text)
    assert server_check(tmp_path / "server.conf").returncode == 0


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("authorization {\n  users: [\n", "2:11", "never closed"),
        ('authorization {\n  password: "hunter2\n}', "2:13", "quote that is never closed"),
        ("authorization {\n  password: hunter2 hunter2\n}", "2:13", "does not end"),
        ('authorization {\n  password: "hunter2\\q"\n}', "2:13", "unknown escape"),
        ("authorization {\n  password: 12-hunter2\n}", "2:13", "starts like a number"),
        ("authorization {\n  password: $hunter2\n}", "2:3", "undefined variable"),
        ("pa_ssword: $hunter2-checkout", "1:1", "undefined variable"),
        ("publish: [$JS.API.>]", "1:11", "undefined variable"),
        ("port: $NO_SUCH_PORT", "1:1", "undefined variable"),
        ("a: [1,, 2]", "1:7", "comma"),
        ("a: [1 }", "1:7", "closing bracket"),
        ("a: {b: 1} c: 2", "1:9", "nothing parts"),
        ("port: 1\n}\ndebug: on\n", "2:1", "closes nothing"),
        ("port", "1:1", "no value"),
        ("port:\nauthorization {}", "1:1", "no value on its line"),
        ("a: {\n b: c,\u00a0d: e\u00a0}\u00a0\n}", "2:14", "U+00A0"),
        ("= 1", "1:1", "no key"),
        ("port: 99999999999999999999", "1:1", "out of range"),
        ("\ninclude missing.conf", "2:1", "does not exist"),
    ],
)
def test_a_fault_has_its_place_and_shows_no_password(tmp_path, text, place, cause):
    with pytest.raises(BadInput) as caught:
        read(tmp_path / "server.conf", text)
    assert f"server.conf:{place}: " in str(caught.value)
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)
    assert server_check(tmp_path / "server.conf").returncode == 1


@pytest.mark.parametrize("secret", ["HUNTER", "HUNTER_2", "hunter2", "HUNTER.TWO"])
@pytest.mark.parametrize(
    "text",
    [
        "authorization { user: a, password: $SECRET }",
        "authorization { users: [{ user: a, pass: $SECRET }] }",
        "authorization { token: $SECRET }",
        "cluster { routes: [$SECRET] }",
        "jetstream { key: $SECRET }",
        "ADMIN: $SECRET\nauthorization { user: a, password: $ADMIN }",
    ],
)
@pytest.mark.parametrize("command", ["audit", "import"])
def test_a_secret_that_reads_as_an_undefined_variable_is_not_shown(tmp_path, capsys, command, text, secret):
    (tmp_path / "a.conf").write_text(text.replace("SECRET", secret))
    assert main([command, str(tmp_path / "a.conf"), "--format", "json"]) == 2
    said = "".join(capsys.readouterr())
    assert "undefined variable" in said
    assert secret not in said


def test_an_include_cycle_is_named(tmp_path):
    (tmp_path / "b.conf").write_text("port: 1\ninclude a.conf")
    with pytest.raises(BadInput, match=r"b\.conf:2:1: include cycle: a\.conf -> b\.conf -> a\.conf"):
        read(tmp_path / "a.conf", "include b.conf")


def test_an_included_file_does_not_see_its_parents_variables(tmp_path):
    (tmp_path / "b.conf").write_text("port: $PORT")
    with pytest.raises(BadInput, match=r"b\.conf:1:1: undefined variable"):
        read(tmp_path / "a.conf", "PORT: 1\ninclude b.conf")


def test_an_environment_variable_is_never_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2 $hunter2")
    monkeypatch.setenv("LOOP", "$LOOP")
    for name in ("SECRET", "LOOP"):
        with pytest.raises(BadInput, match=rf"a\.conf:1:1: .*\${name}") as caught:
            read(tmp_path / "a.conf", f"password: ${name}")
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("a: " + "[" * 100_000, "nested over", id="depth"),
        pytest.param("v0: 1\n" + "".join(f"v{n + 1}: [$v{n}, $v{n}]\n" for n in range(60)), "repeat", id="variables"),
        pytest.param("#" * (17 << 20), "MiB", id="size"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(tmp_path / "a.conf", text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "a.conf").write_bytes("a {\r\n  b: é\r\n}\r\n".encode(encoding))
    values = read(tmp_path / "a.conf")
    assert plain(values) == {"a": {"b": "é"}}
    assert values.data["a"].data["b"].at.line == 2
