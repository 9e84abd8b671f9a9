import subprocess

import nkeys
import pytest
from msgspec.structs import replace

from provision.credentials import SYSTEM, AccountSpec, ExistingOperator, Issuer, Key, Ledger, Login, account_specs, jwt
from provision.credentials.keys import USER
from provision.credentials.spec import server_target
from provision.diagnostics import ProvisionError
from provision.plan import Import, Mapping
from tests.support.broker import plan_at, plan_of, shop
from tests.support.cli import POLICIES
from tests.support.programs import require

SEED, NOW = "00" * 32, 1_700_000_000


def till():
    return next(spec for spec in account_specs(plan_of(shop())) if spec.name == "till")


def test_keys_are_spelt_as_nkeys_spells_them():
    key = Key.random(USER)
    theirs = nkeys.from_seed(key.seed.encode())
    assert (theirs.public_key.decode(), theirs.sign(b"x")) == (key.public, key.sign(b"x"))
    assert Key.from_seed(key.seed).public == key.public


def test_a_mistyped_seed_is_refused_and_not_quoted():
    issuer = Issuer(SEED)
    seed = issuer.signing_key.seed
    for wrong in (seed[:9] + ("B" if seed[9] == "A" else "A") + seed[10:], "", issuer.system(NOW).seed):
        with pytest.raises(ProvisionError, match="signing key cannot be used") as caught:
            ExistingOperator.parse(wrong, issuer.system(NOW).creds)
        assert seed[12:] not in str(caught.value)


def test_only_an_untouched_jwt_verifies():
    issuer = Issuer(SEED)
    token, other = issuer.user("a", NOW).jwt, issuer.user("b", NOW).jwt
    assert jwt.verify(token)["name"] == "a"
    for forged in (token.rpartition(".")[0] + "." + other.rpartition(".")[2], token[:-4], "a.b.c", "e30.e30.", ""):
        with pytest.raises(jwt.BadToken):
            jwt.verify(forged)


def test_unchanged_claims_are_not_signed_again_and_changed_ones_are_dated_later():
    issuer, spec = Issuer(SEED), till()
    token = issuer.account(spec, NOW)
    assert issuer.account(spec, NOW + 99, token) == token
    old, new = jwt.decode(token), jwt.decode(issuer.account(replace(spec, imports=()), NOW - 5, token))
    assert (new["iat"], new["jti"] == old["jti"]) == (NOW + 1, False)


def test_credentials_are_renewed_at_half_their_life():
    issuer = Issuer(SEED, lifetime=100)
    first = issuer.user("a", NOW)
    assert Login.from_creds(first.creds) == first == issuer.user("a", NOW + 49, first.jwt)
    assert jwt.decode(issuer.user("a", NOW + 50, first.jwt).jwt)["exp"] == NOW + 150
    assert jwt.decode(Issuer(SEED, lifetime=60).user("a", NOW + 1, first.jwt).jwt)["exp"] == NOW + 61
    assert first.seed not in repr(first)


def test_a_grace_period_ends_and_a_name_that_returns_has_a_new_key():
    ledger = Ledger().following(["a", "b"], NOW).rotated("a", NOW + 10)
    assert [ledger.following(["a", "b"], NOW + wait).of("a").user.oldest for wait in (9, 10)] == [0, 1]
    back = ledger.following(["a"], NOW).following(["a", "b"], NOW)
    assert (back.of("b").user.trusted, back.removed) == (range(1, 2), ())


def test_an_account_too_large_for_a_jwt_is_refused():
    imports = tuple(Import("stream", "b", f"s.{n}", f"s.{n}") for n in range(1500))
    with pytest.raises(ProvisionError, match="1 MiB"):
        Issuer(SEED).account(AccountSpec(name="a", imports=imports), NOW)


@pytest.mark.parametrize(
    ("target", "spelt"),
    [("x.*.*.>", "x.{{wildcard(1)}}.{{wildcard(2)}}.>"), ("$JS.$2.$1.>", "$JS.{{wildcard(2)}}.{{wildcard(1)}}.>")],
)
def test_wildcards_in_a_target_are_named(target, spelt):
    assert server_target(Mapping("a.*.*.>", target)) == spelt


def test_nsc_describes_and_validates_the_example(tmp_path):
    def nsc(*arguments):
        done = subprocess.run(
            [require("nsc"), "-H", tmp_path / "nsc", *arguments],
            capture_output=True,
            text=True,
            env={"HOME": str(tmp_path)},
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    issuer, plan = Issuer(SEED, Ledger().revoked("risk-engine")), plan_at(POLICIES / "virtufin.yaml")
    store = tmp_path / "nsc" / "virtufin"
    (tmp_path / "operator.jwt").write_text(issuer.operator("virtufin", NOW))
    nsc("add", "operator", "--url", tmp_path / "operator.jwt")
    for spec in (*account_specs(plan), AccountSpec(name=SYSTEM)):
        users = store / "accounts" / spec.name / "users"
        users.mkdir(parents=True)
        (users.parent / f"{spec.name}.jwt").write_text(issuer.account(spec, NOW))
        if spec.publish:
            (users / f"{spec.name}.jwt").write_text(issuer.user(spec.name, NOW).jwt)
    report = nsc("validate", "--all-accounts")
    assert 'Account "risk-engine"' in report
    assert "No issues found" in report
    assert "Scoped Signing Key" in nsc("describe", "account", "risk-engine")
    (tmp_path / "risk.creds").write_text(issuer.user("risk-engine", NOW).creds)
    assert issuer.account_key("risk-engine").public in nsc("describe", "jwt", "--file", tmp_path / "risk.creds")


@pytest.mark.parametrize("name", ["a", "directory." + "x" * 63])
def test_an_accounts_key_is_read_from_the_start_of_its_jwt(name):
    issuer = Issuer("00" * 32)
    assert jwt.subject(issuer.account(AccountSpec(name=name), 1)) == issuer.account_key(name).public
    assert [jwt.subject(text) for text in ("", "é" * 99, "x" * 49)] == [None] * 3
