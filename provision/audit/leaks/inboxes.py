"""Users that can read the answers and deliveries that go to another user's inbox."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from provision.analysis import Citation, Finding
from provision.analysis.bus import permitted
from provision.audit.leaks import commands
from provision.audit.leaks.neighbours import Witness
from provision.audit.leaks.suspect import Suspect, subscribing
from provision.audit.rights import NO_SUBJECT, admitting, enforced, is_inbox, messages
from provision.audit.setup import User
from provision.subjects import EVERYTHING, Pattern, PatternIndex, admitted, parse, spell

_RANDOM = "k7Qm2"  # Stands for the token that a client makes up.
_DEFAULT_INBOX = ("_INBOX", ">")


class Inboxes:
    """Of one account."""

    def __init__(self, users: list[User]) -> None:
        self.users = users
        self._near: dict[Pattern, list[str]] = {}

    @cached_property
    def _owners(self) -> dict[str, list[User]]:
        """Sample inboxes, each with the users whose clients would make up one like it."""
        owners: dict[str, list[User]] = {}
        for user in self.users:
            if permitted(enforced(user.permissions, "publish")):
                reads = permitted(enforced(user.permissions, "subscribe"))
                for pattern in [term.pattern for term in reads.terms if is_inbox(term.pattern)] or [_DEFAULT_INBOX]:
                    sample = ".".join(_RANDOM if token in ("*", ">") else str(token) for token in pattern)
                    for each in filter(reads.__contains__, (f"{sample}.{_RANDOM}", sample)):
                        owners.setdefault(each, []).append(user)
        return owners

    @cached_property
    def _index(self) -> PatternIndex[str]:
        return PatternIndex((parse(sample), sample) for sample in self._owners)

    def leaks(self, suspect: Suspect) -> Iterator[Finding]:
        """A user that may plainly read everything reaches past nothing."""
        lists, rights = suspect.subscribe, suspect.permissions.subscribe
        if len(self.users) < 2 or lists == NO_SUBJECT or not rights.is_stated:
            return
        for written in lists.allow or (">",):
            if written[0] not in "_*>" or (written == ">" and permitted(lists) == EVERYTHING):
                continue
            if (pattern := admitted(parse(written))) not in self._near:
                self._near[pattern] = self._index.overlapping(pattern)
            for sample in self._near[pattern]:
                owner = next((each for each in self._owners[sample][:2] if each is not suspect.user), None)
                if owner and sample in suspect.reads and not permitted(lists) >= EVERYTHING:
                    yield self._leak(suspect, owner, sample, spell(pattern))
                    return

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
    writes = permitted(enforced(owner.permissions, "publish"))
    if suspect.bus.account.has_jetstream and (asked := writes.within(parse("$JS.API.>"))):
        return (commands.publish(owner, "$JS.API.INFO" if "$JS.API.INFO" in asked else asked.example(), "", inbox),)
    sent = suspect.bus.unmapped(messages(writes) or writes) or writes
    witness = suspect.neighbours.listener(owner, sent)
    if witness and (responder := witness.user) and _can_answer(responder, inbox):
        return (*commands.answer(responder, witness.theirs), commands.publish(owner, witness.ours, "ask", inbox))
    needed = commands.note(f"with the service running that answers {sent.example()}:")
    return needed, commands.publish(owner, sent.example(), "ask", inbox)


def _can_answer(user: User, inbox: str) -> bool:
    return user.permissions.responds or inbox in permitted(enforced(user.permissions, "publish"))
