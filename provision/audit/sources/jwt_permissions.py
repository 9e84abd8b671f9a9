"""The permissions in a JWT, with the templates of a scoped signing key filled in as the server's auth.go does."""

import re
from itertools import islice, product

from provision.audit.renames import is_subject
from provision.audit.setup import Entry, Permissions, Rights
from provision.audit.sources import claims
from provision.diagnostics import Span

_TEMPLATE = re.compile(r"\{\{\s*([^}]+?)\s*\}\}")
_MOST_EXPANSIONS = 4096


class CannotLogIn(Exception):
    pass


def read_permissions(written: claims.Permissions, at: Span) -> Permissions | None:
    """None if it restricts nothing."""
    publish, subscribe = (
        Rights(_entries(each.allow, at), _entries(each.deny, at)) for each in (written.pub, written.sub)
    )
    if publish.is_stated or subscribe.is_stated or written.resp is not None:
        return Permissions(publish, subscribe, written.resp is not None, at)
    return None


def has_templates(template: claims.Permissions) -> bool:
    lists = (template.pub.allow, template.pub.deny, template.sub.allow, template.sub.deny)
    return any(_TEMPLATE.search(subject) for subjects in lists for subject in subjects or ())


def filled(template: claims.Permissions, user: claims.Claims, account: claims.Claims) -> claims.Permissions:
    def fill(lists: claims.Lists) -> claims.Lists:
        allow = [subject for each in lists.allow or () for subject in _expansions(each, user, account)]
        denies = [_expansions(each, user, account) for each in lists.deny or ()]
        if not all(denies):
            raise CannotLogIn("it lacks a tag that a deny of its signing key needs")
        emptied = (">",) if lists.allow and not allow else ()
        return claims.Lists(tuple(allow), (*(subject for subjects in denies for subject in subjects), *emptied))

    return claims.Permissions(pub=fill(template.pub), sub=fill(template.sub), resp=template.resp)


def _expansions(subject: str, user: claims.Claims, account: claims.Claims) -> list[str]:
    pieces = _TEMPLATE.split(subject)
    if len(pieces) == 1:
        return [subject]
    choices = [_values(piece, user, account) if number % 2 else [piece] for number, piece in enumerate(pieces)]
    subjects = ["".join(choice) for choice in islice(product(*choices), _MOST_EXPANSIONS + 1)]
    if len(subjects) > _MOST_EXPANSIONS:
        raise CannotLogIn("its tags make too many subjects of its signing key's template")
    return [each for each in subjects if is_subject(each)]


def _values(call: str, user: claims.Claims, account: claims.Claims) -> list[str]:
    function, _, argument = call.lower().removesuffix(")").partition("(")
    owner = account if function.startswith("account-") else user
    match function.removeprefix("account-"):
        case "name":
            return [owner.name]
        case "subject":
            return [owner.sub]
        case "tag":
            return [tag.removeprefix(f"{argument}:") for tag in owner.nats.tags if tag.startswith(f"{argument}:")]
    raise CannotLogIn("its signing key's template calls a function that the server does not have")


def _entries(subjects: tuple[str, ...] | None, at: Span) -> tuple[Entry, ...]:
    """The server refuses a JWT with a subject that is not valid."""
    split = [subject.split() for subject in subjects or ()]
    if not all(0 < len(words) < 3 and is_subject(words[0]) for words in split):
        raise CannotLogIn("one of its permissions is not a valid subject")
    return tuple(Entry(words[0], at, *words[1:]) for words in split)
