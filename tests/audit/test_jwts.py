"""Stores that the real nsc makes, judged beside a server that runs on them."""

import json
import os
import shutil
import subprocess
from itertools import product

import pytest

from provision.audit import load_setup
from provision.credentials import Key, Login, jwt
from provision.credentials.keys import ACCOUNT, OPERATOR, USER
from provision.diagnostics import BadInput
from tests.audit.wire import running, write
from tests.support.cli import provision
from tests.support.programs import require

SCRIPT = """
add operator --name OP --sys
add account --name SHOP
edit account --name SHOP --allow-pub public.> --allow-sub public.>
add account --name BANK
add account --name TEAM
add user -a SHOP --name till --allow-pub orders.>,pay.> --deny-sub > --expiry 1y
add user -a SHOP --name board --allow-sub orders.* --deny-pub >
add user -a SHOP --name plain
add user -a SHOP --name gone --allow-sub >
revocations add-user -a SHOP --name gone
add user -a BANK --name teller --allow-sub >  --allow-pub rates.>
add export -a SHOP --subject public.>
add export -a BANK --subject rates.> --private
add export -a BANK --subject payments.*.* --service --private
generate activation -a BANK --subject rates.> --target-account SHOP --output-file rates.token
generate activation -a BANK --subject payments.*.* --target-account SHOP --output-file pay.token
generate activation -a BANK --subject rates.> --target-account TEAM --output-file team.token
add import -a SHOP --token rates.token --local-subject public.rates.>
add import -a SHOP --token pay.token --local-subject pay.$2.$1
add import -a TEAM --token team.token
add mapping -a SHOP --from old.* --to orders.$1
edit account --name TEAM --sk generate
"""
SUBJECTS = [
    *("orders.a", "orders.a.b", "old.a", "public.a", "public.rates.a", "rates.a"),
    *("pay.a.b", "payments.b.a", "team.red.ann.a", "team.blue.ann.a", "team.red.bob.a", "other"),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nsc")

    def nsc(line):
        command = [require("nsc"), "--all-dirs", folder / "store", *line.split()]
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "NSC_NO_GITHUB_UPDATE": "1"}
        done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    for line in SCRIPT.strip().splitlines():
        nsc(line)
    team = json.loads(nsc("describe account TEAM --json"))
    scoped = "team.{{tag(team)}}.{{name()}}.>"
    rights = f"--allow-pub {scoped} --allow-sub {scoped},rates.>"
    nsc(f"edit signing-key -a TEAM --sk {team['nats']['signing_keys'][0]} --role member {rights}")
    nsc("add user -a TEAM --name ann -K member --tag team:red")
    nsc(f"revocations add-activation -a BANK --subject rates.> --target-account {team['sub']}")
    nsc("generate config --mem-resolver --sys-account SYS --config-file server.conf")
    return folder


def found(result):
    return {(finding.rule, *finding.services) for finding in result.leaks}


def test_each_answer_is_the_servers(store):
    setup = load_setup([store / "store"])
    logins = {path.stem: Login.from_creds(path.read_text()) for path in (store / "store").rglob("*.creds")}
    with running(store / "server.conf") as server:
        with pytest.raises(AssertionError, match="Authorization Violation"):
            server.connect(creds=logins["gone"])
        assert "gone" not in setup.setup.users
        clients = {name: server.connect(creds=logins[name]) for name in ("till", "board", "plain", "teller", "ann")}
        for client, subject in product(clients.values(), (*SUBJECTS, "orders.>")):
            client.subscribe(subject)
        refused = {name: client.settle().errors[:] for name, client in clients.items()}
        sent = set()
        for (name, client), subject in product(clients.items(), SUBJECTS):
            before = len(client.errors)
            if len(client.publish(subject, f"{name} {subject}").settle().errors) == before:
                sent.add((name, subject))
        heard = {
            (name, *message.split(), subject) for name, c in clients.items() for subject, message in c.settle().heard
        }
    assert ("teller", "till", "pay.a.b", "payments.b.a") in heard
    assert ("plain", "teller", "rates.a", "public.rates.a") in heard
    assert ("board", "till", "orders.a.b", "orders.a.b") in heard
    assert not [each for each in heard if each[:2] == ("ann", "teller")], "the activation is revoked"
    for name, subject in product(clients, SUBJECTS):
        publishes = (name, subject) in sent or any(each[1] == name and each[3] == subject for each in heard)
        is_refused = any(f'"{subject}"' in error for error in refused[name])
        hears = not is_refused or any(each[0] == name and subject in each[2:] for each in heard)
        answers = setup.can(name, "publish", subject).allowed, setup.can(name, "subscribe", subject).allowed
        assert answers == (publishes, hears), (name, subject)


def test_a_store_and_a_config_with_creds_give_the_same_leaks(store):
    result = load_setup([store / "store"]).audit()
    assert found(result) == {("wider-subscription", "board"), ("public-export",)}
    assert found(load_setup([store / "server.conf", *(store / "store").rglob("*.creds")]).audit()) == found(result)
    warned = {(finding.rule, finding.message) for finding in result.warnings}
    assert ("never-expires", "the JWT of board never expires") in warned
    assert ("never-expires", "the JWT of till never expires") not in warned
    assert ("dead-user", "gone cannot log in, and is not judged: it is revoked") in warned
    assert (
        "dead-import",
        "TEAM's import of rates.> from BANK can never be active: its activation token is revoked",
    ) in warned


def test_no_seed_is_shown(store):
    seeds = [path.read_text().strip() for path in (store / "store").rglob("*.nk")]
    assert seeds
    for arguments in (("audit", "-v"), ("audit", "--format", "json"), ("import",)):
        done = provision(*arguments, store / "store")
        assert "board" in done.stdout
        assert not [seed for seed in seeds if seed in done.stdout + done.stderr]


def test_users_without_their_account_prove_nothing(store, tmp_path):
    rules = write(tmp_path, "invariants: {quiet: {who: board, never: {publish: ['orders.>']}}}", "rules.yaml")
    assert load_setup([store / "store"]).audit(rules).proofs[0].holds
    alone = load_setup([next((store / "store").rglob("board.creds"))]).audit(rules)
    assert not alone.complete
    assert "not proved" in alone.failures[0].message


def test_a_bad_signature_is_bad_input_with_its_place(store, tmp_path):
    creds = shutil.copy(next((store / "store").rglob("board.creds")), tmp_path / "board.creds")
    header, _, signature = Login.from_creds(creds.read_text()).jwt.split(".")
    other = next((store / "store").rglob("till.jwt")).read_text().split(".")[1]
    creds.write_text(f"-----BEGIN NATS USER JWT-----\n{header}.{other}.{signature}\n------END NATS USER JWT------\n")
    with pytest.raises(BadInput, match=r"board\.creds:2:1: this JWT cannot be trusted: its signature"):
        load_setup([creds])
    config = write(tmp_path, f"operator: x\nresolver_preload {{\n  A: {header}.{other}.{signature}\n}}")
    with pytest.raises(BadInput, match=r"server\.conf:3:3: this JWT cannot be trusted"):
        load_setup([config])


def test_an_activation_for_one_token_admits_an_import_of_all(tmp_path):
    operator, accounts = Key.random(OPERATOR), {name: Key.random(ACCOUNT) for name in ("A", "B")}
    limits = dict.fromkeys(("subs", "data", "payload"), -1)

    def token(what, holder, issuer, name="", **nats):
        return jwt.sign({"name": name, "sub": holder.public, "nats": {"type": what, "version": 2, **nats}}, issuer, 1)

    def config(imported):
        activation = token("activation", accounts["B"], accounts["A"], subject="ev.*", kind="stream")
        parts = {
            "A": {"exports": [{"type": "stream", "subject": "ev.>", "token_req": True}]},
            "B": {
                "imports": [
                    {"type": "stream", "subject": imported, "account": accounts["A"].public, "token": activation}
                ]
            },
        }
        all_limits = {**limits, "conn": -1, "imports": -1, "exports": -1, "wildcards": True}
        preload = "".join(
            f"{key.public}: {token('account', key, operator, name, limits=all_limits, **parts[name])}\n"
            for name, key in accounts.items()
        )
        text = f"operator: {token('operator', operator, operator)}\nresolver: MEMORY\nresolver_preload {{\n{preload}}}"
        return write(tmp_path, text)

    for imported, leaks in (("ev.>", True), ("ev.*", False)):
        path, key = config(imported), Key.random(USER)
        assert [leak.rule for leak in load_setup([path]).audit().leaks] == ["wider-import"] * leaks
        with running(path) as server:
            logins = (Login(token("user", key, each, **limits), key.seed) for each in accounts.values())
            writer, reader = (server.connect(creds=login) for login in logins)
            reader.subscribe(">").settle()
            writer.publish("ev.x.x").publish("ev.x").settle()
            assert [subject for subject, _ in reader.settle().heard] == ["ev.x.x"] * leaks + ["ev.x"]
