import os
import signal

import pytest

from provision.diagnostics import ProvisionError
from provision.layout import render
from provision.layout.forked import in_two_processes
from tests.support.broker import plan_of, shop

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path: (path.read_bytes(), path.stat().st_mode) for path in files}


def test_two_processes_write_what_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_700_000_000)
    plan, forks, fork = plan_of(shop(services={f"app-{n}": {"dapr": {}} for n in range(150)})), [], os.fork
    monkeypatch.setattr("os.fork", lambda: forks.append(1) or fork())
    written, alone = render(plan, tmp_path).written, contents(tmp_path)
    for path in written:
        (tmp_path / path).unlink()
    assert not forks
    assert sorted(render(plan, tmp_path, may_fork=True).written) == sorted(written)
    assert forks
    assert contents(tmp_path) == alone
    assert render(plan, tmp_path).written == []


def test_an_error_in_the_second_process_is_raised_in_the_first(tmp_path):
    with pytest.raises(FileNotFoundError):
        in_two_processes(bytes, (tmp_path / "missing").read_bytes)


def test_a_killed_second_process_is_an_error():
    with pytest.raises(ProvisionError, match="killed"):
        in_two_processes(lambda: None, lambda: os.kill(os.getpid(), signal.SIGKILL))
