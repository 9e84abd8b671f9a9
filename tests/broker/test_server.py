"""The local server's life, and logging in."""

import shutil
import signal
import socket
import subprocess
import sys

import pytest

from provision.broker import Desired, Endpoint, LocalServer, connect, empty_server_config, free_port, observe
from provision.credentials import Issuer
from provision.diagnostics import Unreachable
from tests.support.broker import synchronous, until
from tests.support.programs import require

ISSUER = Issuer("00" * 32)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "nats.conf").write_text(empty_server_config(ISSUER, tmp_path / 'da"ta $x'))
    with LocalServer(tmp_path, require("nats-server")) as server:
        yield server


def start_elsewhere(server, detached):
    code = (
        "import pathlib, sys; from provision.broker import LocalServer; folder = pathlib.Path(sys.argv[1]);"
        f"server = LocalServer(folder); print(server.start(folder / 'nats.conf', detached={detached}), flush=True);"
        "input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-c", code, server.folder], text=True, **pipes)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@synchronous
async def test_a_server_ends_with_the_process_that_started_it(server, ending):
    with start_elsewhere(server, False) as parent:
        assert parent.stdout.readline().strip() == server.url
        parent.send_signal(ending)
    await until(lambda: server.pid is None)


@synchronous
async def test_a_detached_server_stays_until_it_is_stopped(server):
    url = start_elsewhere(server, True).communicate("\n")[0].strip()
    assert url.startswith("nats://127.0.0.1:")
    assert await observe(Endpoint((f"nats://127.0.0.1:{free_port()}", url)), ISSUER, Desired()) == []
    with pytest.raises(Unreachable, match="already runs"):
        server.start(server.folder / "nats.conf")
    assert [server.stop(), server.stop()] == [True, False]
    with pytest.raises(Unreachable, match=f"cannot reach {url}"):
        await observe(Endpoint((url,)), ISSUER, Desired())


def test_a_port_in_use_is_named(server):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Unreachable, match="choose another port"):
        server.start(server.folder / "nats.conf", taken.getsockname()[1])


def test_a_full_disk_is_named_before_a_server_starts(tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(Unreachable, match="is full"):
        LocalServer(tmp_path, require("nats-server")).start(tmp_path / "server.conf")
    assert not list(tmp_path.iterdir())


def test_a_missing_or_old_program_is_named(tmp_path):
    with pytest.raises(Unreachable, match=r"no-such-server is not on PATH\n  fix: install"):
        LocalServer(tmp_path, "no-such-server").start(tmp_path)
    with pytest.raises(Unreachable, match=r"nats-server 2\.12\.\d+, which is too old"):
        LocalServer(tmp_path, require("nats-server-2.12")).start(tmp_path)


@synchronous
async def test_an_old_server_that_someone_else_runs_is_refused(server):
    port = free_port()
    command = [require("nats-server-2.12"), "-c", server.folder / "nats.conf", "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as old:
        try:
            assert any("Server is ready" in line for line in old.stderr)
            with pytest.raises(Unreachable, match=r"nats-server 2\.12\.\d+, which is too old"):
                await observe(Endpoint((f"nats://127.0.0.1:{port}",)), ISSUER, Desired())
        finally:
            old.kill()


def certificate(folder, name):
    command = [require("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return (folder / f"{name}.pem").read_text()


@synchronous
async def test_a_private_ca_is_required_of_the_server(server):
    folder, config, login = server.folder, server.folder / "nats.conf", ISSUER.system(2**32)
    right, wrong = certificate(folder, "right"), certificate(folder, "wrong")
    with pytest.raises(Unreachable, match="TLS"):
        await connect(Endpoint((server.start(config),), right), login)
    server.stop()
    config.write_text(config.read_text() + f'tls {{cert_file: "{folder}/right.pem", key_file: "{folder}/right.key"}}')
    url = server.start(config)
    assert await observe(Endpoint((url,), right), ISSUER, Desired()) == []
    with pytest.raises(Unreachable, match="give the CA"):
        await connect(Endpoint((url,), wrong), login)
