"""Drafts a policy from a set-up, with a list of all that it does not carry over."""

from collections.abc import Iterator

from msgspec import Struct

from provision.analysis import Citation
from provision.analysis.routes import Routes
from provision.audit import LoadedSetup
from provision.audit.draft import rendered
from provision.audit.draft.holdings import Holding, Holdings, Loss
from provision.audit.draft.repairs import settle
from provision.audit.draft.writer import Writer
from provision.audit.lift import lift
from provision.audit.rights import is_inbox, is_open, rights_of
from provision.audit.setup import Permissions, Setup, User
from provision.diagnostics import listing, printable
from provision.policy import ACTIONS
from provision.subjects import Malformed, check_pattern, is_reserved, parse

_HEADER = "Drafted by `provision import`. Each service gets new credentials, and an inbox that nobody else can read."


class Draft(Struct, frozen=True):
    """`policy` is the text of a policy file, which repeats `not_carried` as comments."""

    policy: str
    not_carried: tuple[Citation, ...]


def draft_policy(loaded: LoadedSetup, name: str) -> Draft:
    setup = loaded.setup
    if rendered.is_rendered(setup):
        writer, losses = Writer(name, rendered.holdings(loaded)), list(rendered.losses(setup))
    else:
        holdings = Holdings(setup, Routes(lift(loaded.accounts, ())))
        writer = Writer(name, list(holdings))
        losses = [*holdings.losses(), *_add_streams(setup, holdings, writer)]
        losses += (loss for holding in writer.holdings for loss in _beyond_the_language(holding))
    losses += ((each.at, each.cause) for each in setup.remarks if each.kind in ("unknown-rights", "dead-user"))
    body = settle(writer)
    lost = tuple(Citation(at, text) for at, text in sorted({*losses, *writer.losses}))
    lines = [_HEADER, *(["", "Not carried over:"] if lost else []), *(f"- {each}" for each in lost)]
    comments = "".join(f"# {' '.join(printable(line).split())}".rstrip() + "\n" for line in lines)
    return Draft(f"{comments}\n{body}", lost)


def _add_streams(setup: Setup, holdings: Holdings, writer: Writer) -> Iterator[Loss]:
    for account in setup.accounts.values():
        if account.jetstream and not account.streams:
            yield account.at, f"the streams of {account.name}, which no file describes: declare them under `streams`"
        for stream in account.streams:
            prefix = tuple(filter(None, [holdings.prefixes.get(account.name)]))
            patterns = [parse(each) for each in stream.listens]
            if stream.sources or stream.transform or stream.republish or not all(map(_can_be_spelt, stream.listens)):
                yield account.at, f"the stream {stream.name}: it is a bucket, or it copies or renames messages"
            else:
                max_age = f"{max(round(stream.max_age), 1)}s" if stream.max_age else None
                note = f"the messages, consumers and size limits of the stream {stream.name}"
                writer.add_stream(stream.name, [prefix + p for p in patterns], max_age, account.at, note, wanted=True)


def _can_be_spelt(subject: str) -> bool:
    try:
        check_pattern(subject)
    except Malformed:
        return False
    return not is_reserved(parse(subject))


def _beyond_the_language(holding: Holding) -> Iterator[Loss]:
    for user in holding.users:
        if user.anonymous_at:
            yield user.anonymous_at, f"{user.name}: logging in with no credentials"
    sharing: dict[Permissions, list[User]] = {}
    for user in holding.users:
        sharing.setdefault(user.permissions, []).append(user)
    for permissions, (user, *others) in sharing.items():
        who = listing(each.name for each in (user, *others))
        for action in ACTIONS:
            rights = rights_of(permissions, action)
            if rights.emptied_at and is_open(permissions, action):
                yield rights.emptied_at, f"{who}: {action} to everything, which its empty allow list admitted"
            elif not rights.allow and holding.subjects[action]:
                yield permissions.at or user.at, f"{who}: {action} to the broker's own subjects, inboxes and API"
            for entry in rights.allow:
                if is_reserved(pattern := parse(entry.subject)) and not is_inbox(pattern):
                    yield entry.at, f"{who}: {action} {entry.subject}, which is reserved to the broker"
                elif action == "subscribe" and pattern[-1] == "*" and not is_inbox(pattern):
                    yield entry.at, f"{who}: the deeper subjects that a subscription to {entry.subject[:-1]}> could get"
            for entry in (each for each in (*rights.allow, *rights.deny) if each.queue):
                yield entry.at, f"{who}: the queue group {entry.queue} on {entry.subject}"
