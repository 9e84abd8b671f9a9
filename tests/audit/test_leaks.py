"""Each kind of leak: the audit reports it, the commands that it prints show it on a server, and its twin is tight."""

import base64
import json
import os
import re
import shlex
import subprocess
import time
from typing import NamedTuple

import pytest

from provision.audit import load_setup
from tests.audit.wire import PASSWORD, one_account, running, user, write
from tests.support.programs import require

NONE = '{ deny: ">" }'
API = "$JS.API"
WRITER = user("bob", f'publish: ["orders.>", "$KV.cfg.>"], subscribe: {NONE}')
LISTENER = user("bob", f'publish: {NONE}, subscribe: "live.>"')
ADMIN = user("admin", 'publish: ">", subscribe: ">"')


class Case(NamedTuple):
    """`config` has a hole, into which `leaky` or `tight` goes."""

    rule: str
    config: str
    leaky: str
    tight: str
    stream: tuple[str, str] | None = None
    shows: str = "leaked"


def alice(permissions, *others):
    return one_account(user("alice", permissions), *others)


def reader(rule, leaky, tight, stream=("ORDERS", "orders.>")):
    """Alice may subscribe to orders.public.> alone, and has some rights on the JetStream API."""
    return Case(
        rule, alice('publish: HOLE, subscribe: ["orders.public.>", "_INBOX_a.>"]', WRITER, ADMIN), leaky, tight, stream
    )


CASES = {
    "star-admits-deeper": Case(
        "wider-subscription",
        alice(f"publish: {NONE}, subscribe: HOLE", WRITER),
        '"orders.*"',
        '{ allow: "orders.*", deny: "orders.*.>" }',
    ),
    "star-admits-deeper-in-a-queue": Case(
        "wider-subscription",
        alice(f"publish: {NONE}, subscribe: {{ allow: 'orders.* work', HOLE }}", WRITER),
        "deny: 'orders.*.> other'",
        "deny: 'orders.*.>'",
    ),
    "subscribe-deny-stops-one-token": Case(
        "shallow-deny",
        alice(f'publish: {NONE}, subscribe: {{ allow: "orders.>", deny: HOLE }}', WRITER),
        '"orders.vip.*"',
        '"orders.vip.>"',
    ),
    "publish-deny-stops-one-token": Case(
        "shallow-deny", alice(f"publish: {{ deny: HOLE }}, subscribe: {NONE}", LISTENER), '"live.*"', '"live.>"'
    ),
    "empty-subscribe-list": Case("empty-allow-list", alice(f"publish: {NONE}, subscribe: HOLE", WRITER), "[]", NONE),
    "empty-publish-list": Case(
        "empty-allow-list", alice(f"publish: HOLE, subscribe: {NONE}", LISTENER), "{ allow: [] }", NONE
    ),
    "default-leaves-subscribe-open": Case(
        "open-direction",
        one_account(user("alice"), WRITER).replace(
            "  users", '  default_permissions: { publish: "a.>" HOLE }\n  users'
        ),
        "",
        ', subscribe: "a.>"',
    ),
    "inbox": Case(
        "shared-inbox",
        alice(
            f"publish: {NONE}, subscribe: HOLE",
            user("bob", 'publish: "prices.get", subscribe: "_INBOX.>"'),
            user("carol", 'subscribe: "prices.get", allow_responses: true'),
        ),
        '"_INBOX.*"',
        '"_INBOX_alice.>"',
    ),
    "consumer": reader(
        "own-consumer", f'"{API}.CONSUMER.CREATE.ORDERS.>"', f'"{API}.CONSUMER.CREATE.ORDERS.*.orders.public.>"'
    ),
    "durable": reader(
        "own-consumer", f'"{API}.CONSUMER.DURABLE.CREATE.ORDERS.mine"', f'"{API}.CONSUMER.INFO.ORDERS.mine"'
    ),
    "whole-api": reader("own-consumer", '"$JS.>"', '"$JS.ACK.>"'),
    "star-in-a-pinned-filter": reader(
        "own-consumer", f'"{API}.CONSUMER.CREATE.ORDERS.*.orders.*"', f'"{API}.CONSUMER.CREATE.ORDERS.*.orders.new"'
    ),
    "filter-list": reader(
        "consumer-filter-list",
        f'["{API}.CONSUMER.CREATE.ORDERS.*.orders.public.>", "{API}.CONSUMER.CREATE.ORDERS.*"]',
        f'["{API}.CONSUMER.CREATE.ORDERS.*.orders.public.>"]',
    ),
    "direct-get": reader("direct-get", f'"{API}.DIRECT.GET.ORDERS"', f'"{API}.DIRECT.GET.ORDERS.orders.public.>"'),
    "message-get": reader("direct-get", f'"{API}.STREAM.MSG.GET.*"', f'"{API}.STREAM.INFO.*"')._replace(
        shows=base64.b64encode(b"leaked").decode()
    ),
    "pull": reader("others-consumer", f'"{API}.CONSUMER.MSG.NEXT.ORDERS.*"', f'"{API}.CONSUMER.MSG.NEXT.ORDERS.mine"'),
    "snapshot": reader("stream-snapshot", f'"{API}.STREAM.SNAPSHOT.ORDERS"', f'"{API}.STREAM.INFO.ORDERS"')._replace(
        shows="S2sTwO"  # How the compressed archive starts.
    ),
    "own-stream": reader("own-stream", f'"{API}.STREAM.CREATE.mine"', f'"{API}.STREAM.INFO.mine"', ("OTHER", "other")),
    "bucket": reader(
        "whole-bucket",
        f'["$KV.cfg.alice.>", "{API}.DIRECT.GET.KV_cfg.>"]',
        f'["$KV.cfg.alice.>", "{API}.DIRECT.GET.KV_cfg.$KV.cfg.alice.>"]',
        ("KV_cfg", "$KV.cfg.>"),
    ),
    "reply-subject": Case(
        "reply-subject",
        alice(f"publish: HOLE, subscribe: {NONE}", LISTENER, ADMIN),
        f'["test.>", "{API}.INFO"]',
        '["test.>"]',
        ("LIVE", "live.>"),
        "account_info_response",
    ),
    "deliver-subject": Case(
        "deliver-subject",
        alice(f"publish: HOLE, subscribe: {NONE}", LISTENER, ADMIN),
        f'"{API}.CONSUMER.CREATE.ORDERS.*.orders.>"',
        f'"{API}.CONSUMER.MSG.NEXT.ORDERS.mine"',
        ("ORDERS", "orders.>"),
        "stored before",
    ),
    "no-auth-user": Case(
        "anonymous-access",
        alice(f"publish: {NONE}, subscribe: HOLE", WRITER) + "no_auth_user: alice",
        '">"',
        '"orders.public.>"',
    ),
    "across-a-renaming-import": Case(
        "wider-subscription",
        f"""accounts {{
          A {{ users: [{WRITER}], exports: [{{ stream: "orders.>", accounts: [B] }}] }}
          B {{ users: [{user("alice", f'publish: {NONE}, subscribe: "in.*"')}]
               imports: [{{ stream: {{ account: A, subject: HOLE }} }}] }} }}""".replace("HOLE }", "HOLE"),
        '"orders.*.*" }, to: "in.$2.$1"',
        '"orders.*" }, to: "in.$1"',
    ),
}


def config_of(case, filling, folder, name):
    jetstream = f'\njetstream {{ store_dir: "{folder / name}" }}' if case.stream else ""
    return write(folder, case.config.replace("HOLE", filling) + jetstream, f"{name}.conf")


def prepare(server, case):
    if case.stream:
        admin, (name, subjects) = server.connect("admin"), case.stream
        admin.request(f"{API}.STREAM.CREATE.{name}", {"name": name, "subjects": [subjects], "allow_direct": True})
        if case.rule == "deliver-subject":
            admin.request("orders.old", "stored before")
        if case.rule == "others-consumer":
            admin.request(f"{API}.CONSUMER.CREATE.{name}.x", {"stream_name": name, "config": {"durable_name": "x"}})
        return admin
    return None


def run_with_nats(commands, server, folder):
    """What the listening command prints. In place of `sleep`, the commands that send are run until it has heard."""
    variables = dict.fromkeys(re.findall(r'"\$(\w+)"', " ".join(commands)), PASSWORD)
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "NATS_URL": server.url, **variables}
    options = {"shell": True, "env": environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    require("nats")
    waiting = [subprocess.Popen(f"exec {each[:-1]}", **options) for each in commands if each.endswith("&")]
    try:
        for process in waiting:
            assert re.search(b"Subscribing|Listening", process.stdout.readline())
        deadline = time.monotonic() + 30
        while True:
            for command in (each for each in commands if each.startswith("nats") and not each.endswith("&")):
                subprocess.run(command, check=True, **options)
            try:
                return waiting[0].communicate(timeout=1)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                assert time.monotonic() < deadline, "nothing arrived"
    finally:
        for process in waiting:
            process.kill()
            process.communicate()


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_leak_is_real_and_its_twin_is_tight(case, tmp_path):
    leaky, tight = config_of(case, case.leaky, tmp_path, "leaky"), config_of(case, case.tight, tmp_path, "tight")
    (leak,) = (
        each for each in load_setup([leaky]).audit().leaks if each.rule == case.rule and "alice" in each.services
    )
    assert re.search("alice|default_permissions", leaky.read_text().splitlines()[leak.at.line - 1])
    assert leak.fix
    assert PASSWORD not in repr(leak)
    with running(leaky) as server:
        prepare(server, case)
        assert case.shows in run_with_nats(leak.reproduce, server, tmp_path)

    reading_or_writing = [each for each in load_setup([tight]).audit().leaks if each.action == leak.action]
    assert not [
        each
        for each in reading_or_writing
        if "alice" in each.services and (each.rule != "reply-subject" or case.rule == each.rule)
    ]
    with running(tight) as server:
        admin = prepare(server, case)
        listener, senders = server.replay(leak.reproduce)
        refused = [error for client in (listener, *senders) for error in client.errors]
        assert listener.settle().heard == []
        # JetStream delivers later than a ping comes back, so there the request itself must have been refused.
        assert refused or not admin


def test_a_public_export_can_be_imported_by_any_account(tmp_path):
    def config(name, export, imports=""):
        accounts = (
            f"A {{ users: [{WRITER}], exports: [{export}] }}\nB {{ users: [{user('eve')}], imports: [{imports}] }}"
        )
        return write(tmp_path, f"accounts {{\n{accounts}\nC {{}}\n}}", name)

    public, private = '{ stream: "orders.>" }', '{ stream: "orders.>", accounts: [C] }'
    (leak,) = load_setup([config("a.conf", public)]).audit().leaks
    assert (leak.rule, leak.at.line) == ("public-export", 2)
    added = re.fullmatch(r"# in B, add (.*) to `imports`", leak.reproduce[0])[1]
    with running(config("b.conf", public, added)) as server:
        assert "leaked" in run_with_nats(leak.reproduce, server, tmp_path)
    assert load_setup([config("c.conf", private)]).audit().ok
    checked = subprocess.run(
        [require("nats-server"), "-t", "-c", config("d.conf", private, added)], capture_output=True
    )
    assert b"not authorized" in checked.stderr


@pytest.mark.parametrize("more", ["", "authorization { timeout: 2 }"])
def test_a_system_account_alone_leaves_the_server_open(tmp_path, more):
    config = write(tmp_path, f"accounts {{ SYS {{ users: [{user('root')}] }} }}\nsystem_account: SYS\n{more}")
    leaks = load_setup([config]).audit().leaks
    with running(config) as server:
        if more:
            assert leaks == ()
            with pytest.raises(AssertionError, match="Authorization Violation"):
                server.connect()
        else:
            assert [leak.rule for leak in leaks] == ["anonymous-access"]
            assert "leaked" in run_with_nats(leaks[0].reproduce, server, tmp_path)


def test_a_hole_with_nobody_behind_it_is_no_leak(tmp_path):
    shallow = user("bob", f'publish: "orders.*", subscribe: {NONE}')
    assert load_setup([write(tmp_path, alice(f'publish: {NONE}, subscribe: "orders.*"', shallow))]).audit().ok
    assert load_setup([write(tmp_path, alice('publish: "orders.>"'))]).audit().ok


def test_a_streams_file_settles_what_a_consumer_can_read(tmp_path):
    case = reader("own-consumer", f'"{API}.CONSUMER.CREATE.ORDERS.>"', "")
    config = config_of(case, case.leaky, tmp_path, "server")
    for subjects, is_leak in (("orders.>", True), ("orders.public.>", False)):
        stream = write(tmp_path, f'{{"config": {{"name": "ORDERS", "subjects": ["{subjects}"]}}}}', "orders.json")
        assert ("own-consumer" in [leak.rule for leak in load_setup([config, stream]).audit().leaks]) is is_leak


def test_a_users_text_stays_text_in_the_commands(tmp_path):
    hostile = user('"a b; $(touch x)"', f'publish: {NONE}, subscribe: "-`id`.*"')
    (leak,) = load_setup([write(tmp_path, one_account(hostile, ADMIN))]).audit().leaks
    words = shlex.split(leak.reproduce[0])
    assert words[1] == "--user=a b; $(touch x)"
    assert words[-3:] == ["--", "-`id`.>", "&"]


@pytest.mark.parametrize(
    ("rule", "permissions"),
    [
        ("reply-subject", f'publish: "orders.>", subscribe: {NONE}'),
        ("deliver-subject", f'publish: "{API}.CONSUMER.CREATE.ORDERS.*.orders.>", subscribe: ["live.>", "orders.>"]'),
    ],
)
def test_a_user_writes_into_a_stream_that_it_may_not_publish_to(tmp_path, rule, permissions):
    streams = [{"name": name.upper(), "subjects": [f"{name}.>"]} for name in ("live", "orders")]
    files = [write(tmp_path, json.dumps(stream), f"{stream['name']}.json") for stream in streams]
    admin = user("admin", 'publish: ">", subscribe: "_INBOX.>"')
    config = write(tmp_path, alice(permissions, admin) + f'jetstream {{ store_dir: "{tmp_path}" }}')
    (leak,) = (each for each in load_setup([config, *files]).audit().leaks if each.rule == rule)
    with running(config) as server:
        client = server.connect("admin")
        for stream in streams:
            client.request(f"{API}.STREAM.CREATE.{stream['name']}", stream)
        client.request("orders.old", "stored before")
        server.replay(leak.reproduce)
        deadline = time.monotonic() + 30
        while not client.request(f"{API}.STREAM.INFO.LIVE")["state"]["messages"]:
            assert time.monotonic() < deadline, leak
