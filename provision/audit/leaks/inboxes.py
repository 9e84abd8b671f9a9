"""Users that can read the answers and deliveries that go to another user's inbox."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from provision.analysis import Citation, Finding
from provision.audit.leaks import commands
from provision.audit.leaks.neighbours import Witness
from provision.audit.leaks.suspect import Suspect, subscribing
from provision.audit.rights import NO_SUBJECT, admitting, granted, is_inbox, messages
from provision.audit.setup import User
from provision.subjects import Pattern, PatternIndex, admitted, covers, parse, spell

_RANDOM = "k7Qm2"  # Stands for the token that a client makes up.
_DEFAULT_INBOX = ("_INBOX", ">")


class Inboxes:
    """Of one account."""

    def __init__(self, users: list[User]) -> None:
        self.users = users
        self._near: dict[Pattern, list[Pattern]] = {}
        self._owners: dict[tuple[Pattern, str], list[User]] = {}

    @cached_property
    def _claims(self) -> dict[Pattern, list[User]]:
        """The inboxes that users name. The client of a user that names none takes the default."""
        claims: dict[Pattern, list[User]] = {}
        for user in self.users:
            named = [parse(each.subject) for each in user.permissions.subscribe.allow if each.subject[0] == "_"]
            for pattern in list(filter(is_inbox, named)) or [_DEFAULT_INBOX]:
                claims.setdefault(pattern, []).append(user)
        return claims

    @cached_property
    def _index(self) -> PatternIndex[Pattern]:
        return PatternIndex((pattern, pattern) for pattern in self._claims)

    def leaks(self, suspect: Suspect) -> Iterator[Finding]:
        """A user that may plainly read everything reaches past nothing."""
        lists = suspect.subscribe
        if len(self.users) < 2 or lists == NO_SUBJECT or (not lists.deny and ">" in (lists.allow or (">",))):
            return
        for pattern in (admitted(parse(written)) for written in lists.allow or (">",) if written[0] in "_*>"):
            if pattern not in self._near:
                self._near[pattern] = self._index.overlapping(pattern)
            for claim in (each for each in self._near[pattern] if self._claims[each] != [suspect.user]):
                for inbox, owner in self._in_use(claim):
                    if owner is not suspect.user and inbox in suspect.reads and covers(pattern, parse(inbox)):
                        yield self._leak(suspect, owner, inbox, spell(pattern))
                        return

    def _in_use(self, claim: Pattern) -> Iterator[tuple[str, User]]:
        """Inboxes such as a client makes up, each with up to two users that can ask for an answer there."""
        sample = ".".join(_RANDOM if token in ("*", ">") else str(token) for token in claim)
        for inbox in (f"{sample}.{_RANDOM}", sample) if claim[-1] == ">" else (sample,):
            if (claim, inbox) not in self._owners:
                self._owners[claim, inbox] = list(islice((u for u in self._claims[claim] if _can_ask(u, inbox)), 2))
            yield from ((inbox, owner) for owner in self._owners[claim, inbox])

    def _leak(self, suspect: Suspect, owner: User, inbox: str, subscription: str) -> Finding:
        entry = admitting(suspect.permissions.subscribe, parse(inbox), "subscribe")
        prefix = f"_INBOX_{'_'.join(suspect.name.replace('.', ' ').split())}"
        leak = suspect.leak(
            "shared-inbox",
            entry.at if entry else suspect.place_admitting("subscribe", inbox),
            "subscribe",
            Witness(inbox, inbox, None),
            f"{entry.subject if entry else 'its subscribe permission'} covers the inbox of {owner.name}",
            f'allow "{prefix}.>" and no other inbox, and set the client\'s inbox prefix to {prefix}; '
            "Dapr has no such setting, and needs an account of its own",
            (
                *subscribing(suspect.user, inbox, subscription if entry and subscription != ">" else inbox),
                *_request(suspect, owner, inbox),
            ),
        )
        return replace(leak, because=(Citation(owner.at, f"{owner.name} gets its answers and deliveries there"),))


def _request(suspect: Suspect, owner: User, inbox: str) -> tuple[str, ...]:
    """A request of the owner's, and something to answer it."""
    writes = granted(owner.permissions, "publish")
    if suspect.bus.account.has_jetstream and (asked := writes.within(parse("$JS.API.>"))):
        return (commands.publish(owner, "$JS.API.INFO" if "$JS.API.INFO" in asked else asked.example(), "", inbox),)
    sent = suspect.bus.unmapped(messages(writes) or writes) or writes
    witness = suspect.neighbours.listener(owner, sent)
    if witness and (responder := witness.user) and _can_answer(responder, inbox):
        return (*commands.answer(responder, witness.theirs), commands.publish(owner, witness.ours, "ask", inbox))
    needed = commands.note(f"with the service running that answers {sent.example()}:")
    return needed, commands.publish(owner, sent.example(), "ask", inbox)


def _can_ask(user: User, inbox: str) -> bool:
    permissions = user.permissions
    return bool(granted(permissions, "publish")) and inbox in granted(permissions, "subscribe")


def _can_answer(user: User, inbox: str) -> bool:
    return user.permissions.responds or inbox in granted(user.permissions, "publish")
