"""The accounts and users that JWTs describe, as far as a server would trust them."""

import re
from collections import Counter

from provision.audit import renames
from provision.audit.setup import (
    UNRESTRICTED,
    Account,
    Activation,
    Export,
    Import,
    Permissions,
    Remark,
    Setup,
    User,
    is_revoked,
)
from provision.audit.sources import claims
from provision.audit.sources.jwt_permissions import CannotLogIn, filled, has_templates, read_permissions
from provision.audit.sources.tokens import Token, Tokens, verified
from provision.diagnostics import BadInput, Diagnostic, Span

_OUR_TOKEN_ID = re.compile(r"[0-9a-f]{32}")  # The JWT library of NATS writes base 32, in capitals.


def read_operators(tokens: Tokens, setup: Setup, now: float) -> None:
    if tokens.found or setup.has_operator:
        setup.has_operator = True
        _Trust(tokens, setup, now).read()


class _Trust:
    def __init__(self, tokens: Tokens, setup: Setup, now: float) -> None:
        self.tokens, self.setup, self.now = tokens, setup, now
        by_age = sorted(tokens.found.values(), key=lambda token: token.claims.iat)
        self.operator_keys = {key for t in by_age if t.claims.type == "operator" for key in t.claims.signers}
        # A resolver keeps the latest JWT of an account. Every JWT of a user works until it is revoked.
        self.accounts = {token.claims.sub: token for token in by_age if token.claims.type == "account"}
        self.users = [token for token in tokens.found.values() if token.claims.type == "user"]
        self.signers = {key: token.claims.signers for key, token in self.accounts.items()}
        taken = Counter([*setup.accounts, *(token.claims.name for token in self.accounts.values())])
        self.names = {
            key: t.claims.name for key, t in self.accounts.items() if t.claims.name and taken[t.claims.name] < 2
        }
        self.used_signers: set[str] = set()

    def read(self) -> None:
        for token in sorted(self.accounts.values(), key=lambda token: self._name(token.claims.sub)):
            self._account(token)
        for token in self.users:
            try:
                self._user(token)
            except CannotLogIn as reason:
                cause = f"{token.claims.name or token.claims.sub} cannot log in, and is not judged: {reason}"
                self._remark("dead-user", token.at, cause, "issue it anew, or remove the file")
        for token in self.accounts.values():
            self._unused_scopes(token)
        for at in self.tokens.missing if not self.accounts else ():
            self._unknown(at, "the JWTs that this setting names are not among the files", "add the nsc store")
        if not self.setup.namesakes:
            at = next((token.at for token in self.tokens.found.values()), None) or Span("the set-up")
            cause = "a server under an operator keeps no list of users, and these files hold none"
            self._unknown(at, cause, "add the nsc store, or a folder of user JWTs or creds files")

    def _name(self, key: str) -> str:
        return self.names.get(key, key)

    def _remark(self, kind: str, at: Span, cause: str, fix: str) -> None:
        self.setup.remarks.append(Remark(kind, at, cause, fix))

    def _unknown(self, at: Span, cause: str, fix: str) -> None:
        self.setup.remarks.append(Remark("unknown-rights", at, cause, fix, hides_rights=True))

    def _account(self, token: Token) -> None:
        key, nats, at = token.claims.sub, token.claims.nats, token.at
        name = self._name(key)
        self.setup.accounts[name] = account = Account(name=name, key=key, at=at, jetstream=nats.limits.has_jetstream)
        account.is_rendered = bool(_OUR_TOKEN_ID.fullmatch(token.claims.jti))
        if self.operator_keys and token.claims.iss not in self.operator_keys:
            cause = f"no operator in these files signed the account {name}; it is judged as if one had"
            self._remark("untrusted-account", at, cause, "sign it with the operator's key, or remove it")
        if nats.authorization.auth_users:
            cause = f"an auth callout in {name} decides at each login who gets in and with what rights"
            self._unknown(at, cause, "audit the user JWTs that the callout issues")
        for each in nats.exports:
            subject = _subject(each.subject, at, key)
            account.exports.append(
                Export(
                    kind=each.type,
                    subject=subject,
                    at=at,
                    needs_token=each.token_req,
                    account_position=max(each.account_token_position, 0),
                    revoked=each.revocations,
                )
            )
        account.imports += (self._import(each, key, at) for each in nats.imports)
        for source, targets in nats.mappings.items():
            destinations = [renames.Destination(each.subject, each.weight or 100, each.cluster) for each in targets]
            if renames.is_mapping(source, destinations):
                account.mappings += renames.mappings(source, destinations, key, at, self.setup.remarks)
            else:
                cause = f"the mapping of {source} in {name} is not valid; the server logs that, and runs without it"
                self._remark("dead-mapping", at, cause, "end both sides in `>` or neither, and write `*` as $1, $2")

    def _import(self, written: claims.Import, importer: str, at: Span) -> Import:
        subject, local = written.subject, written.local_subject or written.subject
        if written.to and not written.local_subject:
            # The older `to` is a prefix on a stream, and the exporter's subject on a service.
            subject, local = (subject, f"{written.to}.{subject}") if written.type == "stream" else (written.to, subject)
        subject, local = (_subject(each, at, importer, written.account) for each in (subject, local))
        if not renames.is_import(subject, local):
            raise BadInput(Diagnostic(at, f"the two names of the import of {subject} do not fit", "import it anew"))
        activation = self._activation(written, importer, at) if written.token else None
        exporter = self._name(written.account)
        return Import(kind=written.type, account=exporter, subject=subject, local=local, at=at, activation=activation)

    def _activation(self, written: claims.Import, importer: str, at: Span) -> Activation:
        token = verified(written.token, at, f"the activation token for {written.subject}")
        faults = {
            "was issued to another account": token.sub != importer,
            "was not signed by the exporter": token.account != written.account
            or token.iss not in self.signers.get(written.account, (token.iss,)),
            "is for the other kind of export": (token.nats.kind or token.nats.type) != written.type,
            "has expired": 0 < token.exp <= self.now,
        }
        fault = next((fault for fault, holds in faults.items() if holds), None)
        return Activation(subject=token.nats.subject, issued=token.iat, fault=fault)

    def _user(self, token: Token) -> None:
        user, account = token.claims, self._name(token.claims.account)
        name = user.name or user.sub
        if 0 < user.exp <= self.now:
            raise CannotLogIn("its JWT has expired")
        if owner := self.accounts.get(user.account):
            permissions = self._permissions(token, owner)
        else:
            permissions = read_permissions(user.nats, token.at) or UNRESTRICTED
            if account not in self.setup.accounts:
                cause = f"the JWT of {name}'s account is not among the files; it may hold permissions and imports"
                self._unknown(token.at, cause, "add the account's JWT, or the nsc store")
            self.setup.account(account, token.at)
        if not user.exp:
            self._remark("never-expires", token.at, f"the JWT of {name} never expires", "issue it with an expiry")
        lifted = User(name=name, account=account, permissions=permissions, at=token.at, login="creds")
        lifted.creds, lifted.anonymous_at = token.creds, token.anonymous_at
        self.setup.add_user(lifted)

    def _permissions(self, token: Token, owner: Token) -> Permissions:
        user, account, signers = token.claims, owner.claims, self.signers[owner.claims.sub]
        if user.iss not in signers:
            raise CannotLogIn("its account does not list the key that signed it")
        if is_revoked(account.nats.revocations, user.sub, user.iat):
            raise CannotLogIn("it is revoked")
        self.used_signers.add(user.iss)
        own = read_permissions(user.nats, token.at)
        if scope := signers[user.iss]:
            if own:
                raise CannotLogIn("it has permissions of its own, which a scoped signing key forbids")
            own = read_permissions(filled(scope.template, user, account), owner.at)
        return own or read_permissions(account.nats.default_permissions, owner.at) or UNRESTRICTED

    def _unused_scopes(self, token: Token) -> None:
        """A scoped signing key says what its users may do, even where none of them is among the files."""
        account = self._name(token.claims.sub)
        scopes = [scope for scope in self.signers[token.claims.sub].values() if scope]
        known = [scope.template for scope in scopes if scope.key in self.used_signers]
        for scope in (each for each in scopes if each.template not in known and not has_templates(each.template)):
            try:
                own = read_permissions(scope.template, token.at)
                permissions = own or read_permissions(token.claims.nats.default_permissions, token.at) or UNRESTRICTED
            except CannotLogIn:
                continue
            name = f"{account}/{scope.role}" if scope.role else account
            self.setup.add_user(User(name=name, account=account, permissions=permissions, at=token.at, login="creds"))


def _subject(written: str, at: Span, account: str, exporter: str = "") -> str:
    if not renames.is_subject(subject := renames.plain(written, account, exporter)):
        raise BadInput(Diagnostic(at, f"{written[:200]!r} in this JWT is not a valid subject", "correct it with nsc"))
    return subject
