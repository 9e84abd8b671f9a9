import json
import os
import resource
import shutil
import signal
from pathlib import Path

import pytest
import yaml

from provision.broker import Endpoint, LocalServer, LoginRefused, connect
from provision.credentials import Issuer, Login, jwt
from provision.diagnostics import BadInput
from provision.layout import File, render, write_layout
from provision.layout.folder import INDEX, Folder
from tests.support.broker import plan_of, shop, synchronous, without_billing
from tests.support.cli import provision
from tests.support.programs import require


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def command(policy, out, *arguments, **options):
    path = out.with_name("policy.yaml")
    path.write_text(yaml.safe_dump(policy, sort_keys=False))
    return provision("render", path, "--out", out, *arguments, **options)


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return [backwards(item) for item in reversed(value)] if isinstance(value, list) else value


def test_the_layout_is_written_with_secrets_kept_private(out):
    done = command(shop(), out, "--format", "json", umask=0)
    expected = {"nats-server.conf", "operator.jwt", "accounts/till.jwt", "streams/orders.json", "creds/till.env"}
    assert expected | {"dapr/billing/component.yaml", "creds/till.creds"} <= set(json.loads(done.stdout)["written"])
    assert len(json.loads((out / "streams/orders.json").read_text())["consumers"]) == 1
    private = [out / "keys", out / "creds", *out.glob("keys/*"), *out.glob("creds/*")]
    assert {path.stat().st_mode & 0o077 for path in private} == {0}
    seeds = [json.loads((out / "keys/keys.json").read_text())["seed"]]
    seeds += [Login.from_creds(path.read_text()).seed for path in out.glob("creds/*.creds")]
    public = b"".join(text for path, (text, _) in snapshot(out).items() if out / path not in private)
    assert not any(seed.encode() in public for seed in seeds)


def test_a_later_render_of_the_reordered_policy_touches_nothing(out, monkeypatch):
    policy = shop(["orders.eu.>", "orders.us.>"], ["orders.eu.>", "orders.us.>"])
    monkeypatch.setattr("time.time", lambda: 1_700_000_000)
    render(plan_of(policy), out)
    monkeypatch.undo()
    before = snapshot(out)
    assert " 0 written, 0 removed" in command(backwards(policy), out).stdout
    assert snapshot(out) == before
    (out / INDEX).unlink()
    assert render(plan_of(policy), out).written == []


def test_only_what_changed_or_was_damaged_is_written(out):
    render(plan_of(shop(topics=())), out)
    narrowed = plan_of(shop(["orders.eu.>"], ()))
    assert render(narrowed, out).written == ["accounts/billing.jwt", "nats-server.conf"]
    (out / "streams/orders.json").write_text("edited")
    (out / "creds/till.env").chmod(0o644)
    assert render(narrowed, out).written == ["creds/till.env", "streams/orders.json"]


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text(""), lambda path: path.write_text("é")])
def test_any_file_that_was_damaged_by_hand_is_put_right(out, damage, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1_700_000_000)
    plan = plan_of(shop())
    for path in render(plan, out).written:
        before = (out / path).read_text()
        damage(out / path)
        assert render(plan, out).written == [path]
        assert (out / path).read_text() == before


@pytest.mark.parametrize(
    ("maker", "old", "new", "path"),
    [
        ("templates/dapr/resiliency.yaml.j2", "constant", "exponential", "dapr/billing/resiliency.yaml"),
        ("templates/nats-server.conf.j2", '"5s"', '"17s"', "nats-server.conf"),
        ("provision/manifests/dapr.py", "NATS_SEED", "NATS_OTHER", "creds/billing.env"),
    ],
)
def test_another_release_leaves_nothing_stale(out, maker, old, new, path):
    release = out.with_name("release")
    for part in ("provision", "templates"):
        shutil.copytree(Path(__file__).parents[2] / part, release / part)
    (release / maker).write_text((release / maker).read_text().replace(old, new))
    assert command(shop(), out).returncode == 0
    before = snapshot(out)
    assert command(shop(), out, cwd=release, env=os.environ | {"PYTHONPATH": str(release)}).returncode == 0
    assert new in (out / path).read_text()
    assert all(snapshot(out)[each] == before[each] for each in ("accounts/billing.jwt", "creds/billing.creds"))


def test_a_removed_service_takes_only_our_files_with_it(out):
    render(plan_of(shop()), out)
    (out / "dapr/billing/mine.yaml").write_text("mine")
    render(plan_of(without_billing()), out)
    assert [path for path in snapshot(out) if "billing" in path] == ["dapr/billing/mine.yaml"]


def test_a_file_in_the_way_is_not_overwritten(out):
    out.mkdir()
    (out / "nats-server.conf").write_text("mine")
    with pytest.raises(BadInput, match=r"in the way.*nats-server\.conf"):
        render(plan_of(shop()), out)
    assert (out / "nats-server.conf").read_text() == "mine"


@synchronous
async def test_a_server_restarted_on_a_later_render_shuts_out_old_credentials(out):
    async def admitted(policy, *logins):
        render(plan_of(policy), out)
        logins += tuple(Login.from_creds(path.read_text()) for path in out.glob("creds/billing.creds"))
        with LocalServer(out / "run", require("nats-server")) as server:
            endpoint, verdicts = Endpoint((server.start(out / "nats-server.conf"),)), {}
            for login in logins:
                try:
                    await (await connect(endpoint, login)).close()
                    verdicts[login] = True
                except LoginRefused:
                    verdicts[login] = False
        return verdicts

    ((old, verdict),) = (await admitted(shop())).items()
    assert verdict
    assert await admitted(without_billing(), old) == {old: False}
    assert list((await admitted(shop(), old)).values()) == [False, True]


def test_a_policy_that_fails_its_check_writes_nothing(out):
    done = command(shop(invariants={"quiet": {"who": ["till"], "never": {"publish": ["orders.>"]}}}), out)
    assert (done.returncode, "quiet" in done.stderr, out.exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (None, "keys are missing"),
        ("{", "damaged"),
        ('{"format": 2}', "later release"),
        (json.dumps({"format": 1, "seed": "11" * 32}), "not the ones"),
    ],
)
def test_no_new_keys_are_made_over_lost_ones(out, keys, cause):
    render(plan_of(shop()), out)
    (out / "keys/keys.json").write_text(keys) if keys else shutil.rmtree(out / "keys")
    before = snapshot(out)
    with pytest.raises(BadInput, match=cause):
        render(plan_of(shop()), out)
    assert snapshot(out) == before


def test_keys_of_the_first_format_give_the_same_identities(out):
    (out / "keys").mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("keys-format-1.json"), out / "keys/keys.json")  # Its seed is all zeros.
    render(plan_of(shop()), out)
    user = jwt.verify(Login.from_creds((out / "creds/till.creds").read_text()).jwt)
    assert user["sub"] == "UC7RJ2DEB4K2M35NGCGIRQWRDAZAHHYULH552KOIIFGFT5OURHQ7AJX6"
    assert user["iss"] == "AA6Q24TCE2X3W225RRP2DUW4KQOOVSYQK6BKIL4ZB3B2ITQPHB2AM2P2"
    account = jwt.verify((out / "accounts/till.jwt").read_text())
    assert account["sub"] == "AA2AEYDJPUCY64VICEMJXDTCMSNZERDVHYPBOLKUBKLBL2PEBCIT7UP7"
    assert account["iss"] == "OCID42BRXSF6KG73QYW4V32OVKTDOPDDSMJXSRUHQARI4OEEOXUR7BT7"


def test_a_second_render_at_once_is_turned_away(out):
    with Folder.locked(out):
        done = command(shop(), out)
    assert (done.returncode, "another run is writing" in done.stderr) == (2, True)


def test_a_folder_that_cannot_be_written_is_named(out):
    out.write_text("a file")
    done = command(shop(), out)
    assert (done.returncode, f"{out}: cannot write here" in done.stderr) == (2, True)


def test_a_write_that_runs_out_of_room_leaves_whole_files_and_is_finished_later(out):
    def little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    done = command(shop(), out, preexec_fn=little_room, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, "cannot write here" in done.stderr) == (2, True)
    partial = snapshot(out)
    assert command(shop(), out).returncode == 0
    assert partial.items() - snapshot(out).items() == {(INDEX, partial[INDEX])}


def test_a_stack_has_no_keys_and_preloads_no_service(out):
    issuer = Issuer("00" * 32)
    write_layout(plan_of(shop()), out, issuer, extra=[File.of("kubernetes/a.yaml", "a")])
    assert not (out / "keys").exists()
    assert issuer.account_key("till").public not in (out / "nats-server.conf").read_text()
    assert write_layout(plan_of(shop()), out, issuer).removed == ["kubernetes/a.yaml"]
