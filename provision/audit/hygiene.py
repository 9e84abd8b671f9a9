"""What is unwise or does nothing, and is no leak in itself."""

import re
from collections.abc import Iterator

from provision import plan
from provision.analysis import Finding
from provision.audit.imports import Exports
from provision.audit.rights import cancelling, rights_of
from provision.audit.setup import Account, Entry, Permissions, Remark, Setup, User
from provision.diagnostics import listing
from provision.policy import ACTIONS
from provision.subjects import Malformed, check_pattern, meet, parse

_ODD_SUBJECT = re.compile(r"[^!-~]|[,\"']|[^.][*>]|[*>][^.]")  # A deny like this one seldom denies anything.


def find_warnings(setup: Setup, lifted: dict[str, plan.Account]) -> Iterator[Finding]:
    for remark in dict.fromkeys((*setup.remarks, *_remarks(setup, lifted))):
        yield Finding(rule=remark.kind, severity="warning", message=remark.cause, at=remark.at, fix=remark.fix)


def _remarks(setup: Setup, lifted: dict[str, plan.Account]) -> Iterator[Remark]:
    exports = Exports(setup)
    for account in setup.accounts.values():
        yield from _imports(account, setup, exports)
        users = setup.members.get(account.name, [])
        for permissions in dict.fromkeys(user.permissions for user in users):
            yield from _lists(permissions, account)
        yield from _sharing(account, users, lifted[account.name].unlisted_streams)


def _imports(account: Account, setup: Setup, exports: Exports) -> Iterator[Remark]:
    for claim in account.imports:
        what = f"{account.name}'s import of {claim.subject} from {claim.account}"
        if refusal := exports.refusal(claim, account):
            result = "" if setup.has_operator else "; the server will not start"
            yield Remark(
                "dead-import", claim.at, f"{what} can never be active: {refusal}{result}", "correct it, or remove it"
            )
        elif claim.account not in setup.accounts:
            cause = f"{what} names an account whose JWT is not among the files; it is taken to be active"
            yield Remark("unknown-rights", claim.at, cause, "add that account's JWT, or remove the import")


def _lists(permissions: Permissions, account: Account) -> Iterator[Remark]:
    for action in ACTIONS:
        rights = rights_of(permissions, action)
        for entry in rights.allow if rights.deny else ():
            if deny := next(cancelling(entry, rights), None):
                cause = (
                    f"the allow of {entry.subject} does nothing: the deny of {deny.subject} covers it, and a deny wins"
                )
                yield Remark(
                    "cancelled-allow", entry.at, cause, "narrow the deny; what is not allowed is denied anyway"
                )
        for entry in (*rights.allow, *rights.deny):
            if _ODD_SUBJECT.search(entry.subject):
                yield from _odd_subject(entry)
            if entry.queue:
                effect = (
                    "it reads the subject all the same"
                    if entry in rights.allow
                    else "it can still subscribe outside it"
                )
                cause = f"`{entry.subject} {entry.queue}` limits the queue group of a user, and {effect}"
                yield Remark(
                    "queue-permission", entry.at, cause, "to keep a subject from a user, deny it with no queue name"
                )
    for entry in permissions.publish.deny if not account.is_rendered else ():
        mapping = next(
            (m for m in account.mappings if m.source != m.target and meet(parse(m.source), parse(entry.subject))), None
        )
        if mapping and entry.subject != ">":
            cause = f"the server maps {mapping.source} ({mapping.at}) before it checks the deny of {entry.subject}"
            yield Remark("mapped-deny", entry.at, cause, "deny the subjects that the mapping leads to")


def _odd_subject(entry: Entry) -> Iterator[Remark]:
    try:
        check_pattern(entry.subject)
    except Malformed as error:
        cause = f"the server takes {entry.subject[:200]!a} letter for letter, and it {error.cause}"
        yield Remark("odd-subject", entry.at, cause, error.fix)


def _sharing(account: Account, users: list[User], has_unlisted_streams: bool) -> Iterator[Remark]:
    if len(users) < 2:
        return
    if free := [user for user in users if not user.permissions.at]:
        cause = f"no permissions limit {listing(user.name for user in free)}, in an account that others share"
        yield Remark("unrestricted-user", free[0].at, cause, 'list what each needs; for an administrator, allow ">"')
    if responders := [user for user in users if user.permissions.responds]:
        cause = f"{listing(user.name for user in responders)} may answer at any reply subject that a requester names"
        fix = "have responders answer only to inboxes, or put requesters in accounts of their own"
        yield Remark("steerable-responder", responders[0].permissions.at or account.at, cause, fix)
    if has_unlisted_streams and len(free) < len(users):
        cause = (
            f"the streams of {account.name} are not among the files; a user whose messages one stores "
            "can have the server's acknowledgement sent to any subject, which is not judged here"
        )
        yield Remark("unknown-streams", account.at, cause, "add the output of `nats stream info NAME --json` for each")
