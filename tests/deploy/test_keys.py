"""Signing keys in stages, renewal, and an operator that someone else keeps."""

import subprocess

import pytest
from msgspec.structs import replace

from provision.broker import Endpoint, LocalServer
from provision.credentials import AccountSpec, Key, Login, jwt
from provision.credentials.issuer import revoked_keys
from provision.credentials.keys import OPERATOR
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring
from provision.deploy.release import KeyChange, Release, Site
from provision.deploy.settings import Config
from provision.diagnostics import Refused
from tests.support.broker import shop
from tests.support.cluster_load import Clients
from tests.support.dapr import eventually
from tests.support.programs import require
from tests.support.pulumi import Project

DAY = 86400


def release_of(tmp_path, **settings):
    (tmp_path / "policy.yaml").write_text("{version: 1, name: shop, services: {till: {}}}")
    return Release.read(Site("prod", Config(policy=str(tmp_path / "policy.yaml"), **settings)))


def test_credentials_are_renewed_at_half_their_life_and_are_the_same_on_any_machine(tmp_path):
    release = release_of(tmp_path, credential_lifetime="90d")
    first = Keyring.new(release)

    def login(days):
        now = first.issued + days * DAY
        return Environment(release.site, first.advanced(release, now)).issuer.user("till", now)

    assert login(44) == login(0)
    assert [jwt.decode(login(days).jwt)["exp"] - first.issued for days in (0, 45)] == [90 * DAY, 135 * DAY]


@pytest.mark.parametrize("before", ["", "365d"])
def test_a_shorter_lifetime_also_ends_the_credentials_that_are_out_already(tmp_path, before):
    first = Keyring.new(release_of(tmp_path, credential_lifetime=before))
    release = release_of(tmp_path, credential_lifetime="30d")
    shortened = first.advanced(release, first.issued)

    def issuer(keyring):
        return Environment(release.site, keyring).issuer

    def revoked(days):
        later = issuer(shortened.advanced(release, first.issued + days * DAY))
        return revoked_keys(later.account_claims(AccountSpec(name="till")))

    old = jwt.decode(issuer(first).user("till", 0).jwt)["sub"]
    assert jwt.decode(issuer(shortened).user("till", 0).jwt)["sub"] != old
    assert (revoked(29), revoked(30)) == ([], [old])


def test_a_stage_can_be_repeated_but_not_skipped(tmp_path):
    release = release_of(tmp_path)

    def after(keyring, stage):
        return keyring.advanced(replace(release, change=KeyChange(stage)), keyring.dated)

    announced = after(Keyring.new(release), "announce")
    assert after(announced, "announce") == announced
    with pytest.raises(Refused, match="run the stage `switch` first"):
        after(announced, "retire")


def test_signing_keys_turn_over_in_stages(tmp_path):
    with Project(tmp_path, shop(), "dev") as project, LocalServer(tmp_path / "server") as server:
        project.up()
        config = project.out / "nats-server.conf"
        url = server.start(config)
        project.up(servers=[url])

        def restart():
            server.stop()
            server.start(config, int(url.rpartition(":")[2]))

        def operator_keys():
            return jwt.decode((project.out / "operator.jwt").read_text())["nats"]["signing_keys"]

        old, (old_key,) = project.login("till"), operator_keys()
        assert "restart each node with out/dev/trust.conf" in project.provision("rotate", "--operator-key", "announce")
        assert "does not know the signing key" in project.provision("rotate", "--operator-key", "switch", code=3)
        restart()
        for stage in ("switch", "retire"):
            project.provision("rotate", "--operator-key", stage)
        restart()
        assert len(operator_keys()) == 1
        assert old_key not in operator_keys()
        with Clients(Endpoint((url,))) as clients:
            for stage, working in (("announce", [True]), ("switch", [True, True]), ("retire", [False, True])):
                project.provision("rotate", "till", "--signing-key", stage)
                assert [clients.admits(login) for login in dict.fromkeys([old, project.login("till")])] == working
            clients.publish("till", clients.connect("till", project.login("till")), "orders.eu.1")
            clients.next_acknowledged("till", "orders.eu.1")


@pytest.fixture
def their_operator(tmp_path):
    """Made by nsc, with strict signing keys, and with an account that has the name of one of our services."""
    home = tmp_path / "nsc"

    def nsc(*arguments):
        command = [require("nsc"), "--all-dirs", home, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True, env={"HOME": str(home)}).stdout

    nsc("add", "operator", "theirs", "--sys", "--generate-signing-key")
    nsc("edit", "operator", "--require-signing-keys")
    nsc("add", "account", "till")
    nsc("add", "user", "weak", "--account", "SYS", "--deny-pub", "$SYS.REQ.CLAIMS.UPDATE")
    operator = nsc("describe", "operator", "--raw").strip()
    accounts = [nsc("describe", "account", name, "--raw").strip() for name in ("SYS", "till")]
    claims = jwt.decode(operator)["nats"]
    preload = ", ".join(f'{jwt.decode(token)["sub"]}: "{token}"' for token in accounts)
    (config := tmp_path / "server.conf").write_text(
        f'operator: "{operator}"\nsystem_account: {claims["system_account"]}\njetstream {{store_dir: data}}\n'
        f"resolver {{type: full, dir: accounts}}\nresolver_preload {{{preload}}}\n"
    )
    key = next(home.rglob(f"{claims['signing_keys'][0]}.nk")).read_text()
    creds = {name: nsc("generate", "creds", "--account", "SYS", "--name", name) for name in ("sys", "weak")}
    with LocalServer(tmp_path / "server") as server:
        yield server.start(config), key, creds, server.folder / "accounts"


def test_an_existing_operator_with_strict_signing_keys(tmp_path, their_operator):
    url, key, creds, resolver = their_operator

    def held():
        return {path: path.read_text() for path in resolver.iterdir()}

    theirs, project = held(), Project(tmp_path, shop(), "dev", servers=[url])

    def secrets(**values):
        pairs = [f"--secret={name}={value}" for name, value in values.items()]
        project.pulumi("config", "set-all", *pairs)

    assert "`signingKey` is not encrypted" in project.up(ok=False, signingKey=key)
    secrets(signingKey=Key.random(OPERATOR).seed, systemCreds=creds["weak"])
    assert "does not know the signing key" in project.up(ok=False)
    secrets(signingKey=key)
    assert "system credentials have too few rights" in project.up(ok=False)
    assert held() == theirs
    secrets(systemCreds=creds["sys"])
    said = project.up(None, "--diff")
    project.provision("verify")
    project.provision("revoke", "audit")
    with Clients(Endpoint((url,))) as clients:
        clients.listen("audit", clients.connect("audit", project.login("audit")), "orders.>")
        clients.publish("till", clients.connect("till", project.login("till")), "orders.eu.1")
        clients.next_acknowledged("till", "orders.eu.1")
        eventually(lambda: clients.heard["audit"])
    state = str(project.resources())
    assert not any(secret in text for secret in (key, Login.from_creds(creds["sys"]).seed) for text in (said, state))

    project.up(protect=False)
    project.pulumi("destroy", "--yes", "--skip-preview")
    assert theirs.items() <= held().items()
    ours = [jwt.decode(token)["nats"] for path, token in held().items() if path not in theirs]
    assert {claims["limits"]["conn"] for claims in ours} == {0}
    assert not list(resolver.parent.glob("data/jetstream/*/streams/*"))
