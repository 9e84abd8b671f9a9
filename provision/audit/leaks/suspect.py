"""The users of one account that share one set of permissions, and the record of a leak of theirs."""

from provision.analysis import Citation, Finding
from provision.audit.leaks import commands
from provision.audit.leaks.neighbours import Neighbours, Witness
from provision.audit.rights import admitting, enforced, granted, rights_of
from provision.audit.setup import User
from provision.diagnostics import Span
from provision.policy import Action
from provision.subjects import SubjectSet, parse


class Leak(Finding, frozen=True, kw_only=True):
    """`reproduce` holds shell commands, for a copy of the server: they send real messages."""

    reproduce: tuple[str, ...] = ()


class Suspect:
    def __init__(self, users: list[User], neighbours: Neighbours) -> None:
        self.users, self.user, self.neighbours = users, users[0], neighbours
        self.name, self.permissions = self.user.name, self.user.permissions
        self.bus = neighbours.routes.buses[self.user.account]
        self.publish, self.subscribe = enforced(self.permissions, "publish"), enforced(self.permissions, "subscribe")

    @property
    def writes(self) -> SubjectSet:
        """By the names that the server checks, which are those after any mapping."""
        return granted(self.permissions, "publish")

    @property
    def reads(self) -> SubjectSet:
        return granted(self.permissions, "subscribe", subscribing=True)

    def place_admitting(self, action: Action, subject: str) -> Span:
        entry = admitting(rights_of(self.permissions, action), parse(subject), action)
        return entry.at if entry else self.permissions.at or self.user.at

    def other_end(self, action: Action, subjects: SubjectSet, *, named: bool = False) -> Witness | None:
        if action == "subscribe":
            return self.neighbours.writer(self.user, subjects, named=named)
        return self.neighbours.listener(self.user, self.bus.unmapped(subjects), named=named)

    def exchange(self, action: Action, witness: Witness, subscription: str | None = None) -> tuple[str, ...]:
        """The commands by which this user and the other end pass one message."""
        if action == "subscribe" and witness.user:
            listening = subscribing(self.user, witness.ours, subscription)
            return (*listening, commands.publish(witness.user, witness.theirs))
        return observed(witness, commands.publish(self.user, witness.ours))

    def leak(
        self, rule: str, at: Span, action: Action, witness: Witness, how: str, fix: str, reproduce: tuple[str, ...]
    ) -> Leak:
        renamed = f" as {witness.theirs}" if witness.theirs != witness.ours else ""
        because = [Citation(at, "this import carries it") for at in witness.through]
        if witness.user:
            verb = "hears" if action == "publish" and not witness.stream else "publishes"
            because.append(Citation(witness.user.at, f"{witness.user.name} {verb} it{renamed}"))
        elif witness.stream:
            because.append(Citation(at, f"the stream {witness.stream} stores it{renamed}"))
        alike = f" (and {len(self.users) - 1} more with these permissions)" if len(self.users) > 1 else ""
        return Leak(
            rule=rule,
            message=f"{self.name}{alike} can {'write to' if action == 'publish' else 'read'} {witness.ours}: {how}",
            at=at,
            services=tuple(user.name for user in self.users),
            action=action,
            subject=witness.ours,
            because=tuple(because),
            fix=fix,
            reproduce=reproduce,
        )


def subscribing(user: User, subject: str, subscription: str | None = None) -> tuple[str, str]:
    """In the queue group that the user's permissions ask for, if they ask for one."""
    entry = admitting(user.permissions.subscribe, parse(subject), "subscribe")
    return commands.subscribe(user, subscription or subject, entry.queue if entry else None)


def observed(witness: Witness, *sending: str) -> tuple[str, ...]:
    """The commands that send a message, with the way to see it arrive."""
    if witness.user and not witness.stream:
        return (*subscribing(witness.user, witness.theirs), *sending)
    return (*sending, commands.note(f"the stream that stores {witness.theirs} now holds one more message"))
