"""Leaks in the allow and deny lists themselves."""

from collections.abc import Iterator

from provision.analysis import Finding
from provision.analysis.bus import permitted
from provision.audit.leaks import commands
from provision.audit.leaks.neighbours import Witness
from provision.audit.leaks.suspect import Suspect
from provision.audit.rights import granted, is_open, is_plumbing, messages, rights_of
from provision.plan import Permission
from provision.policy import ACTIONS, Action
from provision.subjects import NOTHING, SubjectSet, admitted, covers, parse, spell


def wider_subscriptions(suspect: Suspect) -> Iterator[Finding]:
    for entry in suspect.permissions.subscribe.allow:
        if entry.subject[-1] != "*" or (pattern := parse(entry.subject))[-1] != "*" or is_plumbing(pattern):
            continue
        stated, wider = granted(suspect.permissions, "subscribe"), spell(admitted(pattern))
        deeper = permitted(Permission((entry.subject,), suspect.subscribe.deny), subscribing=True) - stated
        if deeper and (witness := suspect.other_end("subscribe", deeper & suspect.reads)):
            how = f"the allow of {entry.subject} also admits a subscription to {wider}"
            closing = f'deny "{entry.subject}.>"'
            if stated.within((*pattern, ">")):
                closing = "list the subjects that it needs in place of the last `*`"
            fix = f'{closing}; or, if all of it is meant, allow "{wider}"'
            steps = suspect.exchange("subscribe", witness, wider)
            yield suspect.leak("wider-subscription", entry.at, "subscribe", witness, how, fix, steps)


def shallow_denies(suspect: Suspect) -> Iterator[Finding]:
    """A deeper subject that an allow spells out is taken to be meant. What `render` writes is meant as it stands."""
    for action in ACTIONS if suspect.bus.account.role == "foreign" else ():
        for entry in rights_of(suspect.permissions, action).deny:
            if entry.subject[-1] != "*" or (pattern := parse(entry.subject))[-1] != "*" or entry.queue:
                continue
            lists, deeper = suspect.publish if action == "publish" else suspect.subscribe, (*pattern, ">")
            broad = tuple(each for each in lists.allow or (">",) if not covers(deeper, parse(each)))
            missed = messages(permitted(Permission(broad, lists.deny)).within(deeper)) if broad else NOTHING
            if missed and (witness := suspect.other_end(action, missed)):
                how = f"the deny of {entry.subject} stops one token, and nothing deeper"
                fix = f'deny "{spell(admitted(pattern))}"'
                yield suspect.leak(
                    "shallow-deny", entry.at, action, witness, how, fix, suspect.exchange(action, witness)
                )


def open_lists(suspect: Suspect) -> Iterator[Finding]:
    permissions = suspect.permissions
    for action, opposite in (ACTIONS, ACTIONS[::-1]) if permissions.at else ():
        rights, lists = rights_of(permissions, action), suspect.publish if action == "publish" else suspect.subscribe
        if rights.allow or (action == "publish" and permissions.responds) or (rights.deny and not rights.emptied_at):
            continue
        at = rights.emptied_at or permissions.at or suspect.user.at
        if rights.emptied_at or is_open(permissions, opposite):
            rule, how = "empty-allow-list", "an empty allow list admits every subject"
        else:
            rule, how = "open-direction", f"its permissions restrict {opposite} alone, which leaves {action} open"
        fix = f'write `{action}: {{ deny: ">" }}` for none, list what it needs, or allow ">" if all is meant'
        if witness := suspect.other_end(action, permitted(lists)):
            yield suspect.leak(rule, at, action, witness, how, fix, suspect.exchange(action, witness))
        elif rights.emptied_at:
            message = f"{suspect.name} may {action} anything, as {how}; so far nobody is at the other end"
            yield Finding(rule=rule, severity="warning", message=message, at=at, services=(suspect.name,), fix=fix)


def anonymous_rights(suspect: Suspect) -> Iterator[Finding]:
    """Wide means a wildcard for the first token."""
    if not (at := suspect.user.anonymous_at):
        return
    sets: dict[Action, SubjectSet] = {"subscribe": suspect.reads, "publish": suspect.writes}
    if suspect.user.login == "none":
        how = "the server lets in any client, with no credentials and no limits"
        fix = "add `authorization { users: [...] }`, and give each application a user of its own"
    else:
        how = f"any client with no credentials is {suspect.name}, whose rights start with a wildcard"
        fix = "allow this user only the subjects that are public, or remove the setting"
    for action, subjects in sets.items():
        wide = SubjectSet([term for term in subjects.terms if term.pattern[0] in ("*", ">")])
        witness = wide and suspect.other_end(action, wide)
        if not witness and suspect.user.login == "none":  # Every application of this server is this same user.
            witness = Witness(commands.PAYLOAD, commands.PAYLOAD, suspect.user)
        if witness:
            yield suspect.leak("anonymous-access", at, action, witness, how, fix, suspect.exchange(action, witness))
            return
