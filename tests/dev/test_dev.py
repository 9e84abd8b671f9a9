"""`provision dev`, as a user runs it."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import nats
import pytest

from provision.broker import LocalServer, free_port
from tests.support.broker import synchronous, until
from tests.support.cli import provision
from tests.support.dapr import eventually
from tests.support.programs import require

MAIN = """\
version: 1
name: shop
include: [team.yaml]
channels:
  orders:
    subjects: [orders.>]
    publishers: [till, intern]
guards:
  no-Big-orders: {who: [intern], never: {publish: [orders.Big.>]}}
streams:
  orders: {subjects: [orders.>]}
services: {till: {}, intern: {}, audit: {}}
"""
TEAM = "channels: {notes: {subjects: [notes.>], publishers: [till]}}\n"
AUDITED = "channels: {audited: {subjects: [orders.>], subscribers: [audit]}}\n"


class Dev:
    def __init__(self, folder, *options):
        self.folder, self.said = folder, []
        command = [sys.executable, "-m", "provision", "dev", "policy.yaml", "--out", "out", "--port", "0", *options]
        self.process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=lambda: [self.said.append(line) for line in self.process.stderr])
        self._reader.start()
        self.first_line = self.process.stdout.readline()
        self.url = self.first_line.removeprefix("ready ").strip()
        self.server = LocalServer(folder / "out" / "server")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)
        self._reader.join()
        self.process.stdout.close(), self.process.stderr.close()

    async def says(self, text):
        await until(lambda: text in "".join(self.said))

    async def connect(self, service):
        async def ignore(_):
            pass

        credentials = str(self.folder / "out" / "creds" / f"{service}.creds")
        return await nats.connect(self.url, user_credentials=credentials, error_cb=ignore, allow_reconnect=False)

    async def store(self, service, subject):
        client = await self.connect(service)
        ack = await client.jetstream().publish(subject, b"x")
        await client.close()
        return ack.seq


@pytest.fixture
def folder(tmp_path):
    require("nats-server")
    (tmp_path / "policy.yaml").write_text(MAIN)
    (tmp_path / "team.yaml").write_text(TEAM)
    return tmp_path


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_quietly_and_leaves_no_server(folder, stop):
    port = free_port()
    with Dev(folder, "--port", str(port)) as dev:
        assert dev.first_line == f"ready nats://127.0.0.1:{port}\n"
        assert dev.server.pid
        dev.process.send_signal(stop)
        assert dev.process.wait(30) == 0
        assert dev.server.pid is None
        assert dev.process.stdout.read() == ""
    assert [line for line in dev.said if " of " not in line] == []


def test_a_killed_dev_leaves_no_server(folder):
    with Dev(folder) as dev:
        assert dev.server.pid
        dev.process.kill()
        eventually(lambda: dev.server.pid is None)


@synchronous
async def test_keys_and_data_outlast_a_run(folder):
    credentials = folder / "out" / "creds" / "till.creds"
    with Dev(folder) as dev:
        before = credentials.read_text()
        assert await dev.store("till", "orders.new") == 1
    with Dev(folder) as dev:
        assert credentials.read_text() == before
        assert await dev.store("till", "orders.new") == 2


@synchronous
async def test_a_refusal_is_explained_with_the_deciding_lines(folder):
    with Dev(folder) as dev:
        intern = await dev.connect("intern")
        for _ in range(3):
            await intern.publish("orders.Big.1", b"x")
        await intern.subscribe("orders.>", "workers")
        await dev.says("denied: intern subscribe orders.>\n")
        await intern.close()
        with pytest.raises(nats.errors.Error):
            await nats.connect(dev.url, allow_reconnect=False)
        await dev.says("denied: a login")
    said = "".join(dev.said)
    assert said.count("denied: intern publish orders.Big.1\n  policy.yaml:6:") == 1
    assert "policy.yaml:9:3: guard 'no-Big-orders' takes it away" in said


@synchronous
async def test_an_edit_of_an_included_file_is_applied_and_a_broken_one_is_not(folder):
    with Dev(folder) as dev:
        (folder / "team.yaml").write_text(AUDITED)
        await dev.says("applied the edit\n  account audit")
        audit = await dev.connect("audit")
        orders = await audit.subscribe("orders.>")
        await audit.flush(), await audit.flush()

        (folder / "team.yaml").write_text("channels: {audited: {subjects: [orders.>], subscribers: [audti]}}\n")
        await dev.says("the edit was not applied")
        assert "team.yaml:1:" in "".join(dev.said) and "'audit'" in "".join(dev.said)
        await dev.store("till", "orders.new")
        assert (await orders.next_msg(10)).subject == "orders.new"

        (folder / "team.yaml").write_text("include: [later.yaml]\n")
        await dev.says("cannot read later.yaml")
        (folder / "later.yaml").write_text("services: {newcomer: {}}\n")
        await dev.says("account newcomer")
        await (await dev.connect("newcomer")).close()
        await until(lambda: audit.is_closed)


@synchronous
async def test_an_edit_that_would_lose_messages_needs_leave(folder):
    with Dev(folder) as dev:
        await dev.store("till", "orders.new")
        (folder / "policy.yaml").write_text(MAIN.replace("  orders: {subjects", "  renamed: {subjects"))
        await dev.says("--discard orders")
        assert await dev.store("till", "orders.new") == 2
    with Dev(folder) as dev:
        assert dev.process.wait(30) == 1
    with Dev(folder, "--discard", "orders") as dev:
        assert await dev.store("till", "orders.new") == 1


def test_events_come_as_lines_of_json(folder):
    with Dev(folder, "--format", "json") as dev:
        assert json.loads(dev.first_line) == {"event": "ready", "url": dev.server.url}
        (folder / "team.yaml").write_text(AUDITED)
        assert json.loads(dev.process.stdout.readline())["changes"] == ["account audit", "account till"]


def test_a_server_that_dies_ends_it(folder):
    with Dev(folder) as dev:
        os.kill(dev.server.pid, signal.SIGKILL)
        assert dev.process.wait(30) == 3


def test_it_starts_nothing_that_cannot_work(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = provision("dev", "policy.yaml", "--out", "out", "--port", taken.getsockname()[1], cwd=folder)
    assert result.returncode == 3 and "choose another port" in result.stderr
    with Dev(folder) as dev:
        second = provision("dev", "policy.yaml", "--out", "out", "--port", "0", cwd=folder)
        assert second.returncode == 3 and "already runs" in second.stderr
        assert asyncio.run(dev.store("till", "orders.new")) == 1
    (folder / "policy.yaml").write_text("version: 1\n")
    assert provision("dev", "policy.yaml", "--out", "fresh", cwd=folder).returncode == 2
    assert not (folder / "fresh").exists()
