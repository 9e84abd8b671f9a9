"""Each user's access under the names that it will have in a policy, where all services share one set of subjects."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from provision.analysis.bus import Link
from provision.analysis.routes import Routes
from provision.audit.rights import granted, is_inbox, is_open, rights_of
from provision.audit.setup import Permissions, Setup, User
from provision.diagnostics import Span
from provision.policy import ACTIONS, Action
from provision.subjects import NOTHING, PatternIndex, SubjectSet, Token, Transform, matching, parse

Loss = tuple[Span, str]


class Holding(Struct, kw_only=True):
    """Users with the same rights."""

    users: list[User]
    subjects: dict[Action, SubjectSet]
    asks: bool
    answers: bool


class Holdings:
    """An account whose subjects would meet another's, with no import between them, gets its name as a prefix."""

    def __init__(self, setup: Setup, routes: Routes) -> None:
        self.setup, self.buses = setup, routes.buses
        groups: dict[object, Holding] = {}
        stated = cache(_stated)
        for user in setup.users.values():
            subjects, asks, answers = stated(user.permissions)
            key = (user.account, *(frozenset(each.terms) for each in subjects.values()), asks, answers)
            groups.setdefault(key, Holding(users=[], subjects=subjects, asks=asks, answers=answers)).users.append(user)
        self.groups = list(groups.values())
        self.prefixes: dict[str, str] = {}
        self._separate_accounts()
        self._under_prefixes = SubjectSet.of(*(f"{prefix}.>" for prefix in self.prefixes.values()))

    def __iter__(self) -> Iterator[Holding]:
        for holding in self.groups:
            yield replace(holding, subjects={action: self._named(holding, action) for action in ACTIONS})

    def losses(self) -> Iterator[Loss]:
        for name, prefix in self.prefixes.items():
            text = f"the subjects of {name} now start with `{prefix}.`, as they would otherwise meet another account's"
            yield self.setup.accounts[name].at, text
        for name, account in self.setup.accounts.items():
            for mapping in (each for each in account.mappings if each.source != each.target):
                yield mapping.at or account.at, f"the mapping of {mapping.source}: publish to {mapping.target} itself"
            for claim in self.buses[name].account.imports:
                if claim.local != claim.subject or self.prefixes.keys() & {name, claim.account}:
                    new = ".".join(filter(None, (self.prefixes.get(claim.account), claim.subject)))
                    yield claim.at or account.at, f"the name {claim.local} in {name}: its users now use {new}"
                if claim.kind == "service" and (exporter := self.buses[claim.account]).account.on_one_server:
                    sent = SubjectSet.of(Link(name, claim).renaming.target)
                    for link in [*exporter.importers("stream", sent)][:1]:
                        text = f"the limit that {name}'s {claim.local} stops in {claim.account}: it now reaches "
                        yield claim.at or account.at, f"{text}those who import it from there, such as {link.importer}"

    def _named(self, holding: Holding, action: Action) -> SubjectSet:
        parts = self._parts(holding, holding.subjects[action], action)
        return SubjectSet.union(self._prefixed(account, subjects).unreserved() for account, subjects in parts)

    def _parts(self, holding: Holding, own: SubjectSet, action: Action) -> Iterator[tuple[str, SubjectSet]]:
        """The access in the users' own account, and the same in those that it imports from."""
        bus = self.buses[holding.users[0].account]
        yield bus.account.name, own
        for link in matching(bus.services if action == "publish" else bus.streams, own):
            yield link.claim.account, link.renaming.image(own) if action == "publish" else link.renaming.preimage(own)

    def _prefixed(self, account: str, subjects: SubjectSet) -> SubjectSet:
        prefix = self.prefixes.get(account)
        if prefix:
            return Transform.of(">", f"{prefix}.>").image(subjects.unreserved())
        return subjects - self._under_prefixes  # A wildcard must not come to cover them.

    def _separate_accounts(self) -> None:
        if len(self.setup.members) < 2:
            return
        # By account: the names under which messages would leave it, and those under which they would reach it.
        used: dict[Action, dict[str, list[SubjectSet]]] = {action: {} for action in ACTIONS}
        for holding in self.groups:
            for action in ACTIONS:
                for account, subjects in self._parts(holding, holding.subjects[action].unreserved(), action):
                    used[action].setdefault(account, []).append(subjects)
        sent, heard = ({name: SubjectSet.union(sets) for name, sets in used[each].items()} for each in ACTIONS)
        # The account that names fewer subjects is the cheaper one to rename.
        firsts = [(name, term.pattern[0]) for each in (sent, heard) for name in each for term in each[name].terms]
        named, roots = Counter(name for name, root in firsts if root not in ("*", ">")), {root for _, root in firsts}
        senders = PatternIndex((term.pattern, name) for name, subjects in sent.items() for term in subjects.terms)
        for reader, subjects in heard.items():
            for writer in matching(senders, subjects):
                is_apart = writer == reader or self.prefixes.keys() & {writer, reader}
                if not is_apart and (sent[writer] & subjects) - self._carried(writer, reader):
                    self._add_prefix(min(reader, writer, key=lambda name: (named[name], name)), roots)

    def _carried(self, writer: str, reader: str) -> SubjectSet:
        """What already goes from one account to the other under its own name."""
        links = [c for c in self.buses[reader].account.imports if c.kind == "stream" and c.account == writer]
        links += [c for c in self.buses[writer].account.imports if c.kind == "service" and c.account == reader]
        return SubjectSet.of(*(claim.subject for claim in links if claim.local == claim.subject))

    def _add_prefix(self, account: str, taken: set[Token]) -> None:
        prefix = re.sub(r"[^A-Za-z0-9-]+", "-", account).strip("-")[:56] or "account"
        while prefix in taken:
            prefix += f"-{len(taken)}"
        taken.add(prefix)
        self.prefixes[account] = prefix


def _stated(permissions: Permissions) -> tuple[dict[Action, SubjectSet], bool, bool]:
    """The subjects, whether it can hear an answer, and whether it can give one."""
    subjects = {action: _kept(permissions, action) for action in ACTIONS}
    reads, writes = subjects["subscribe"], NOTHING if is_open(permissions, "publish") else subjects["publish"]
    asks = any(is_inbox(term.pattern) for term in reads.terms) or bool(reads.within(parse("_INBOX.*.*")))
    return subjects, asks, permissions.responds or any(is_inbox(term.pattern) for term in writes.terms)


def _kept(permissions: Permissions, action: Action) -> SubjectSet:
    """What the permissions say. An allow list that was written empty is taken at its word."""
    if rights_of(permissions, action).emptied_at:
        return NOTHING
    return granted(permissions, action)
