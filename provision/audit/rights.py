"""What a user's permissions say, and what the server makes of them."""

from collections.abc import Iterator
from functools import lru_cache

from provision.analysis.bus import permitted
from provision.audit.setup import Entry, Permissions, Rights
from provision.plan import Permission
from provision.policy import Action
from provision.subjects import Pattern, SubjectSet, admitted, covers, meet, parse, spell

NO_SUBJECT = Permission(deny=(">",))


def rights_of(permissions: Permissions, action: Action) -> Rights:
    return permissions.publish if action == "publish" else permissions.subscribe


@lru_cache(maxsize=1 << 16)
def enforced(permissions: Permissions, action: Action) -> Permission:
    rights = rights_of(permissions, action)
    if not rights.allow and action == "publish" and permissions.responds:
        return NO_SUBJECT
    lists = Permission(
        tuple([each.subject for each in rights.allow]), tuple([each.subject for each in rights.deny if not each.queue])
    )
    return _with_queue_denies(lists, rights) if _has_queue_denies(rights) else lists


def granted(permissions: Permissions, action: Action, *, subscribing: bool = False) -> SubjectSet:
    """Exact, where the two lists of `enforced` can be wider. `subscribing` counts what a wider subscription gets."""
    if _has_queue_denies(rights := rights_of(permissions, action)):
        return _allow_by_allow(rights, subscribing)
    return permitted(enforced(permissions, action), subscribing=subscribing)


def _has_queue_denies(rights: Rights) -> bool:
    return bool(rights.allow) and any(each.queue for each in rights.deny)


def _allow_by_allow(rights: Rights, subscribing: bool) -> SubjectSet:
    """A user can leave a queue group that it is denied, unless its allow names that very group."""
    lists = (
        Permission((each.subject,), tuple(d.subject for d in rights.deny if _binds(d, each))) for each in rights.allow
    )
    return SubjectSet.union(permitted(each, subscribing=subscribing) for each in lists)


def _with_queue_denies(lists: Permission, rights: Rights) -> Permission:
    """As near as two lists come: they cannot deny a pattern of which another allow keeps a part."""
    heard = _allow_by_allow(rights, subscribing=True)
    excess = permitted(lists, subscribing=True) - heard
    unheard = (spell(term.pattern) for term in excess.terms if not heard.within(term.pattern))
    allow = tuple(each.subject for each in rights.allow if not any(cancelling(each, rights)))
    return Permission(allow, (*lists.deny, *unheard)) if allow else NO_SUBJECT


def _binds(deny: Entry, allowed: Entry) -> bool:
    return not deny.queue or bool(allowed.queue and covers(parse(deny.queue), parse(allowed.queue)))


def is_open(permissions: Permissions, action: Action) -> bool:
    return not (rights_of(permissions, action).is_stated or (action == "publish" and permissions.responds))


def cancelling(allowed: Entry, rights: Rights) -> Iterator[Entry]:
    """The denies that each leave nothing of an allow."""
    pattern = parse(allowed.subject)
    return (deny for deny in rights.deny if covers(parse(deny.subject), pattern) and _binds(deny, allowed))


def admitting(rights: Rights, subjects: Pattern, action: Action) -> Entry | None:
    """The allow entry that admits some of the subjects: as it is written if there is one, and else as it widens."""
    found = next((each for each in rights.allow if meet(parse(each.subject), subjects)), None)
    if found or action == "publish":
        return found
    return next((each for each in rights.allow if meet(admitted(parse(each.subject)), subjects)), None)


def is_inbox(pattern: Pattern) -> bool:
    return str(pattern[0]).startswith("_INBOX")


def is_plumbing(pattern: Pattern) -> bool:
    """Inboxes and the server's own requests: no application's messages go by these names."""
    return is_inbox(pattern) or pattern[0] in ("$JS", "$SYS", "$JSC", "$NRG", "_R_")


def messages(subjects: SubjectSet) -> SubjectSet:
    return SubjectSet([term for term in subjects.terms if not is_plumbing(term.pattern)])
