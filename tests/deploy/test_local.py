"""The `local` stack, through plain Pulumi commands."""

import json
import re

import yaml

from provision.broker import LocalServer, free_port
from tests.support.broker import shop
from tests.support.cluster_load import Clients
from tests.support.pulumi import kill_pulumi, opened

SEED = re.compile(r"\bS[OAU][A-Z2-7]{56}\b")


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return value[::-1] if isinstance(value, list) else value


def test_preview_up_and_destroy(local, monkeypatch):
    policy = shop(reads=["orders.eu.>", "orders.us.>"])
    local.write_policy(policy)
    (state := local.root / "out" / ".pulumi").chmod(0o755)  # As Pulumi makes it under the usual umask.
    said = local.pulumi("preview", "--diff")
    assert not any(folder.stat().st_mode & 0o077 for folder in (state, state / "stacks" / "nats"))
    assert re.search(r"billing subscribe orders.eu.> *: true", said)
    assert not local.out.exists()
    said += local.pulumi("up", "--yes", "--diff")
    stack = opened(local, monkeypatch)
    assert stack.endpoint.servers[0] in said

    with Clients(stack.endpoint) as clients:
        clients.publish("till", clients.connect("till", local.login("till")), "orders.eu.1")
        clients.next_acknowledged("till", "orders.eu.1")
        pushed = {path: path.read_bytes() for path in (local.out / "data" / "accounts").iterdir()}
        files = local.files()
        local.write_policy(yaml.safe_dump(reordered(policy), sort_keys=False))
        said += local.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes", "--refresh")
        assert local.files() == files
        assert {path: path.read_bytes() for path in pushed} == pushed
        assert not clients.drops

    local.write_policy(shop(reads=["orders.eu.>", "orders.uk.>"]))
    said += (preview := local.pulumi("preview", "--diff"))
    assert re.findall(r"^ +([-+] \w+ (?:publish|subscribe) \S+?) *: true", preview, re.MULTILINE) == [
        "+ billing subscribe orders.uk.>",
        "- billing subscribe orders.us.>",
    ]
    assert local.files() == files

    seed = stack.environment.keyring.seed
    assert SEED.search((local.out / "creds" / "till.creds").read_text())
    for path in (path for path in local.root.rglob("*") if path.is_file()):
        text = path.read_text(errors="replace")
        assert seed not in text
        assert not SEED.search(text) or (path.parent.name == "creds" and not path.stat().st_mode & 0o077), path
    assert not SEED.search(said)
    assert seed not in said
    records = [
        each[side]["record"]
        for each in local.resources()
        for side in ("inputs", "outputs")
        if "record" in each.get(side, ())
    ]
    assert len(records) == 4
    assert all("ciphertext" in record for record in records)

    local.pulumi("destroy", "--yes")
    assert not LocalServer(local.out).pid
    assert not list(local.out.iterdir())


def test_what_is_refused_changes_nothing(local):
    local.up()
    files, urns = local.files(), {each["urn"] for each in local.resources()}
    rule = {"no-orders": {"who": ["billing"], "never": {"subscribe": ["orders.>"]}}}
    assert "fails `check`; nothing was changed" in local.up(shop(invariants=rule), ok=False)
    said = local.up(shop(), ok=False, replicaz=3, **{"nast:storage": "1GB"})
    assert "there is no setting 'replicaz'" in said
    assert "write 'replicas'" in said
    assert "write 'nats:storage'" in said
    local.configure(replicaz=None, **{"nast:storage": None})
    assert "incorrect passphrase" in local.provision("revoke", "till", code=3, PULUMI_CONFIG_PASSPHRASE="wrong")
    (lock := local.root / "out/.pulumi/locks/organization/nats/local/left-by-a-full-disk.json.tmp").touch()
    assert "run `pulumi cancel`" in local.provision("revoke", "till", code=3)
    local.pulumi("cancel", "--yes")
    assert not lock.exists()
    assert "write 'till'" in local.provision("revoke", "til", code=2)
    assert (local.files(), {each["urn"] for each in local.resources()}) == (files, urns)

    for path in (local.root / "out" / ".pulumi" / "stacks" / "nats").iterdir():
        path.unlink()
    local.pulumi("stack", "init")
    assert "keys that this stack's state does not hold" in local.up(ok=False)
    assert local.files() == files


def test_a_second_run_waits_its_turn_and_a_killed_first_one_is_finished(local):
    first = local.start("up", "--yes", "--skip-preview")
    try:
        next(line for line in first.stdout if "Stream" in line)
    finally:
        kill_pulumi(first)
        first.communicate()
    assert "currently locked" in local.up(ok=False)
    local.pulumi("cancel", "--yes")
    local.up()
    local.provision("verify")


def test_an_emptied_resolver_and_a_deleted_stream_and_file_are_made_again(local, monkeypatch):
    local.up()
    login = local.login("till")
    LocalServer(local.out).stop()
    assert "not running" in local.provision("status", code=3)
    (local.out / "data").rename(local.root / "lost")
    (local.out / "creds" / "till.creds").unlink()
    said = local.up()
    assert "account till is missing" in said
    assert "stream orders is missing" in said
    assert local.login("till") == login
    with Clients(opened(local, monkeypatch).endpoint) as clients:
        clients.publish("till", clients.connect("till", login), "orders.eu.1")
        clients.next_acknowledged("till", "orders.eu.1")
    (unserved,) = local.notices("unserved", code=1)
    assert re.match(r"no sidecar of billing reads from orders; [1-9]\d* messages wait", unserved)


def test_a_stack_leaves_services_out(local):
    calls = {"calls": {"subjects": ["help.me"], "publishers": ["audit"], "subscribers": ["till"]}}
    tests = {"audit": {"can_publish": ["help.me"]}, "till": {"can_publish": ["orders.x"]}}
    local.up(shop(channels=calls, tests=tests), services=["till"])
    assert {path.name for path in (local.out / "accounts").iterdir()} == {
        f"{name}.jwt" for name in ("till", "stream.orders", "provision.system")
    }
    assert json.loads(local.provision("verify", "--format", "json"))["ok"]


def test_an_unreachable_server_is_named(local):
    url = f"nats://127.0.0.1:{free_port()}"
    assert f"cannot reach {url}" in local.up(ok=False, local=None, port=None, servers=[url])
    assert not local.out.exists()


def test_a_folder_that_cannot_be_written_is_reported_and_the_next_run_finishes(local):
    local.out.mkdir(parents=True)
    (local.out / "creds").touch()
    said = local.up(ok=False)
    assert "cannot write here" in said
    assert "the broker and the state are up to date; only the files are not" in said
    (local.out / "creds").unlink()
    local.up()
    assert local.login("till")
