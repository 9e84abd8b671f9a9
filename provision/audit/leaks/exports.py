"""Leaks from one account into another."""

from collections.abc import Iterator

from provision.analysis import Finding
from provision.audit import renames
from provision.audit.imports import Exports
from provision.audit.leaks import commands
from provision.audit.leaks.suspect import Leak
from provision.audit.rights import granted
from provision.audit.setup import UNRESTRICTED, Account, Export, Import, Login, Setup, User
from provision.diagnostics import Span
from provision.policy import Action
from provision.subjects import SubjectSet, Transform, covers, parse

_VERBS = {"stream": "read", "service": "write to"}


def export_leaks(setup: Setup) -> Iterator[Finding]:
    exports = Exports(setup)
    for account in setup.accounts.values():
        yield from (_public(setup, account, each) for each in account.exports if each.is_public)
        for claim in account.imports:
            token = claim.activation
            if token and not covers(parse(token.subject), parse(claim.subject)) and not exports.refusal(claim, account):
                yield _too_wide(setup, account, claim, token.subject)


def _public(setup: Setup, account: Account, export: Export) -> Finding:
    subject = SubjectSet.of(export.subject).example()
    outsider = next((name for name in setup.accounts if name != account.name and name in setup.members), "OTHER")
    if setup.has_operator:
        fix = "export it with `nsc add export --private`, and give each importer an activation token"
        kind = " --service" if export.kind == "service" else ""
        adding = f"run `nsc add import{kind} --src-account {account.key} --remote-subject '{export.subject}'`"
    else:
        fix = "add `accounts: [...]` to the export, with the accounts that need it"
        adding = f'add {{ {export.kind}: {{ account: "{account.name}", subject: "{export.subject}" }} }} to `imports`'
    return Leak(
        rule="public-export",
        message=f"any account can {_VERBS[export.kind]} {subject} in {account.name}: "
        f"its export of {export.subject} is public",
        at=export.at,
        action="subscribe" if export.kind == "stream" else "publish",
        subject=subject,
        fix=fix,
        reproduce=(
            commands.note(f"in {outsider}, {adding}"),
            *_crossing(setup, export.kind, account.name, outsider, subject, subject),
        ),
    )


def _too_wide(setup: Setup, account: Account, claim: Import, activated: str) -> Finding:
    subject = (SubjectSet.of(claim.subject) - SubjectSet.of(activated)).example()
    source, target = renames.outward(claim.local, claim.subject)
    local = Transform.of(source, target).preimage(SubjectSet.of(subject)).example()
    return Leak(
        rule="wider-import",
        message=f"{account.name} can {_VERBS[claim.kind]} {subject} in {claim.account}: "
        f"an activation token for {activated} also admits its import of {claim.subject}",
        at=claim.at,
        action="subscribe" if claim.kind == "stream" else "publish",
        subject=subject,
        fix=f"export {activated} itself, and nothing that ends in `>` above it",
        reproduce=_crossing(setup, claim.kind, claim.account, account.name, subject, local),
    )


def _crossing(setup: Setup, kind: str, exporter: str, importer: str, subject: str, local: str) -> tuple[str, ...]:
    ends = [(exporter, subject), (importer, local)]
    (sending, sent), (hearing, heard) = ends if kind == "stream" else ends[::-1]
    return (
        *commands.subscribe(_able(setup, hearing, "subscribe", heard), heard),
        commands.publish(_able(setup, sending, "publish", sent), sent),
    )


def _able(setup: Setup, account: str, action: Action, subject: str) -> User:
    """A user of the account that may do this, or else one that its owner would have to make."""
    able = (user for user in setup.members.get(account, ()) if subject in granted(user.permissions, action))
    login: Login = "creds" if setup.has_operator else "password"
    name = f"user-of-{account}"
    made = User(name=name, login_name=name, account=account, permissions=UNRESTRICTED, at=Span(""), login=login)
    return next(able, made)
