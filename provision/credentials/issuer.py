"""Issues the JWTs of one environment. It reads no clock and no file."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from provision.credentials import jwt
from provision.credentials.jwt import BadToken, Claims
from provision.credentials.keys import ACCOUNT, OPERATOR, USER, Key
from provision.credentials.ledger import Ledger
from provision.credentials.login import Login
from provision.credentials.spec import SYSTEM, AccountSpec, server_target
from provision.diagnostics import ProvisionError
from provision.plan import Permission

ADMIN_LIFETIME = 3600
LARGEST_JWT = 1 << 20
_MOST_MISSED_ROTATIONS = 100
# A revocation covers what was issued up to its time. With the year 9999 it covers the key, whenever it is issued again.
FOR_EVER = 253_402_300_799

# To the server, a limit that is left out is zero.
_NO_LIMITS = {"subs": -1, "data": -1, "payload": -1}
_ACCOUNT_LIMITS = {**_NO_LIMITS, "imports": -1, "exports": -1, "wildcards": True, "disallow_bearer": True}


class ExistingOperator(Struct, frozen=True):
    """An operator that someone else keeps: one of its signing keys, and a user of its system account."""

    signing_key: Key
    system: Login

    @staticmethod
    def parse(signing_seed: str, system_creds: str) -> "ExistingOperator":
        what = "the operator's signing key"
        try:
            key = Key.from_seed(signing_seed)
            if key.kind != OPERATOR:
                raise ValueError("it is not an operator's seed, which starts with SO")
            what = "the system credentials"
            return ExistingOperator(key, Login.from_creds(system_creds))
        except ValueError as error:
            raise ProvisionError(f"{what} cannot be used: {error}\n  fix: copy it again, whole") from None


class Issuer:
    """`lifetime` is that of services' credentials, in seconds. They are renewed once half of it has passed,
    unless `issued` fixes their date, which makes them the same on every machine.

    A method that takes `previous` returns that very JWT if it already says the same.
    """

    def __init__(
        self,
        seed: str,
        ledger: Ledger | None = None,
        *,
        lifetime: int | None = None,
        issued: int | None = None,
        existing: ExistingOperator | None = None,
    ) -> None:
        self._seed = bytes.fromhex(seed)
        self._keys: dict[str, Key] = {}
        self.ledger = ledger or Ledger()
        self.lifetime = lifetime
        self.issued = issued
        self.existing = existing

    def using(self, ledger: Ledger) -> "Issuer":
        other = Issuer(self._seed.hex(), ledger, lifetime=self.lifetime, issued=self.issued, existing=self.existing)
        other._keys = self._keys
        return other

    def _key(self, kind: int, label: str) -> Key:
        if label not in self._keys:
            self._keys[label] = Key.derived(self._seed, kind, label)
        return self._keys[label]

    @property
    def operator_key(self) -> Key:
        return self._key(OPERATOR, "operator")

    @property
    def signing_key(self) -> Key:
        """The operator's key that signs accounts."""
        if self.existing:
            return self.existing.signing_key
        return self._operator_signer(self.ledger.operator_signer.current)

    def _operator_signer(self, generation: int) -> Key:
        return self._key(OPERATOR, f"operator-signer {generation}")

    def account_key(self, name: str) -> Key:
        return self._key(ACCOUNT, f"account {name}")

    def _signer(self, name: str, generation: int) -> Key:
        return self._key(ACCOUNT, f"signer {generation} {name}")

    def signer_generations(self, name: str, claims: Claims) -> list[int]:
        """Those that an account's claims trust, also if they are later than the ledger knows."""
        scopes = claims.get("nats", {}).get("signing_keys", ())
        keys = {scope["key"] for scope in scopes if isinstance(scope, dict)}
        found: list[int] = []
        for generation in range(self.ledger.of(name).signer.newest + _MOST_MISSED_ROTATIONS):
            if len(found) == len(keys):
                break
            if self._signer(name, generation).public in keys:
                found.append(generation)
        return found

    def user_key(self, service: str, generation: int) -> Key:
        return self._key(USER, f"user {generation} {service}")

    def operator(self, name: str, now: int, previous: str | None = None) -> str:
        signers = [self._operator_signer(generation).public for generation in self.ledger.operator_signer.trusted]
        nats = {"signing_keys": signers, "system_account": self.account_key(SYSTEM).public}
        claims = _claims("operator", name, self.operator_key, self.operator_key, nats)
        return _kept(previous, claims) or jwt.sign(claims, self.operator_key, now)

    def account_claims(self, spec: AccountSpec, revoked: Iterable[str] = ()) -> Claims:
        """All but the activation tokens, `iat` and `jti`. `revoked` names user keys besides those in the ledger."""
        lineage = self.ledger.of(spec.name)
        limits = {**_ACCOUNT_LIMITS, "conn": 0 if spec.suspended else -1}
        if spec.storage:
            limits |= {"disk_storage": spec.storage, "streams": -1, "consumer": -1}
        nats: dict[str, Any] = {"limits": limits}
        signers = [] if spec.suspended else [self._signer(spec.name, each).public for each in lineage.signer.trusted]
        if spec.publish and spec.subscribe:
            template = {**_NO_LIMITS, "pub": _permission(spec.publish), "sub": _permission(spec.subscribe)}
            nats["signing_keys"] = [{"kind": "user_scope", "key": key, "template": template} for key in signers]
        elif signers:
            nats["signing_keys"] = signers
        if spec.exports:
            nats["exports"] = [{"type": each.kind, "subject": each.subject, "token_req": True} for each in spec.exports]
        if spec.imports:
            nats["imports"] = [
                {"type": each.kind, "account": self.account_key(each.account).public, "subject": each.subject}
                | ({} if each.local == each.subject else {"local_subject": each.local})
                for each in spec.imports
            ]
        if spec.mappings:
            nats["mappings"] = {m.source: [{"subject": server_target(m), "weight": 100}] for m in spec.mappings}
        if dead := {*revoked, *(self.user_key(spec.name, each).public for each in range(lineage.user.oldest))}:
            nats["revocations"] = dict.fromkeys(sorted(dead), FOR_EVER)
        return _claims("account", spec.name, self.account_key(spec.name), self.signing_key, nats)

    def account(self, spec: AccountSpec, now: int, previous: str | None = None) -> str:
        """Keys that `previous` revokes stay revoked. The result is dated after it, since a resolver keeps the later."""
        old = _trusted(previous)
        claims = self.account_claims(spec, revoked_keys(old))
        if previous and content(old) == claims:
            return previous
        tokens: dict[tuple[str, str, str], str] = {}
        for wanted, entry in zip(spec.imports, claims["nats"].get("imports", ()), strict=True):
            grant = (wanted.account, wanted.kind, wanted.subject)
            if grant not in tokens:
                nats = {"subject": wanted.subject, "kind": wanted.kind, "type": "activation", "version": 2}
                tokens[grant] = jwt.sign({"sub": claims["sub"], "nats": nats}, self.account_key(wanted.account), now)
            entry["token"] = tokens[grant]
        token = jwt.sign(claims, self.signing_key, max(now, old.get("iat", 0) + 1))
        if len(token) > LARGEST_JWT:
            raise ProvisionError(
                f"the account {spec.name} has {len(spec.imports):,} imports, and its JWT would pass NATS's limit of "
                "1 MiB\n  fix: grant it a few wildcards in place of many subjects, or split the service"
            )
        return token

    def user(self, service: str, now: int, previous: str | None = None) -> Login:
        """A service's credentials. They hold no permission, so no change of policy touches them."""
        lineage = self.ledger.of(service)
        key, signer = self.user_key(service, lineage.user.current), self._signer(service, lineage.signer.current)
        claims = _claims("user", service, key, signer, {"issuer_account": self.account_key(service).public})
        if self.issued:
            expiry = {"exp": self.issued + self.lifetime} if self.lifetime else {}
            return Login(jwt.sign(claims | expiry, signer, self.issued), key.seed)
        if self.lifetime:
            issued = _trusted(previous).get("iat", now)
            claims["exp"] = (issued if now < issued + self.lifetime / 2 else now) + self.lifetime
        if kept := _kept(previous, claims):
            return Login(kept, key.seed)
        if self.lifetime:
            claims["exp"] = now + self.lifetime
        return Login(jwt.sign(claims, signer, now), key.seed)

    def admin(self, account: str, now: int) -> Login:
        """A short-lived user with no limits."""
        key, owner = Key.random(USER), self.account_key(account)
        # A service's signing key is scoped. The others sign their own admins, as an operator with strict keys demands.
        signer = self._signer(account, self.ledger.of(account).signer.current) if "." in account else owner
        nats = _NO_LIMITS if signer is owner else {**_NO_LIMITS, "issuer_account": owner.public}
        claims = _claims("user", "provision", key, signer, nats) | {"exp": now + ADMIN_LIFETIME}
        return Login(jwt.sign(claims, signer, now), key.seed)

    def system(self, now: int) -> Login:
        return self.existing.system if self.existing else self.admin(SYSTEM, now)


def content(claims: Claims) -> Claims:
    """Decoded claims, less what differs between two signings of the same thing."""
    kept = {key: value for key, value in claims.items() if key not in ("iat", "jti")}
    if imports := claims.get("nats", {}).get("imports"):
        bare = [{key: value for key, value in entry.items() if key != "token"} for entry in imports]
        kept["nats"] = claims["nats"] | {"imports": bare}
    return kept


def revoked_keys(claims: Claims) -> list[str]:
    """A revocation of `*` names no key. Kept for ever, it would lock the service out for good."""
    return [key for key in claims.get("nats", {}).get("revocations", ()) if key != "*"]


def _claims(kind: str, name: str, subject: Key, issuer: Key, nats: dict[str, Any]) -> Claims:
    return {"name": name, "sub": subject.public, "iss": issuer.public, "nats": {**nats, "type": kind, "version": 2}}


def _permission(permission: Permission) -> dict[str, list[str]]:
    return {key: list(value) for key, value in (("allow", permission.allow), ("deny", permission.deny)) if value}


def _trusted(token: str | None) -> Claims:
    if token:
        with suppress(BadToken):
            return jwt.verify(token)
    return {}


def _kept(previous: str | None, claims: Claims) -> str | None:
    return previous if previous and content(_trusted(previous)) == claims else None
