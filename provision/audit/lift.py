"""Lifts a Setup into a Plan, so that the analysis of policies follows its messages and proves rules on it."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from provision import plan
from provision.analysis.bus import Bus, permitted
from provision.analysis.routes import Routes
from provision.audit import renames
from provision.audit.imports import Exports
from provision.audit.rights import enforced, granted, is_inbox
from provision.audit.setup import Account, Import, Setup, User
from provision.plan import Cohort, Member, Plan, Service, Stream
from provision.policy import ACTIONS
from provision.subjects import EVERYTHING, NOTHING, SubjectSet, Transform

_BUCKET = re.compile(r"\$(KV|O)\.([\w-]+)\.|^\$JS\.API\..*\.(KV|OBJ)_([\w-]+)(?:\.|$)")


def lift_accounts(setup: Setup) -> dict[str, plan.Account]:
    exports = Exports(setup)
    accounts = {name: _account(each, setup, exports) for name, each in setup.accounts.items()}
    for name in {claim.account for account in accounts.values() for claim in account.imports} - accounts.keys():
        accounts[name] = plan.Account(name=name, role="foreign")
    return accounts


def lift(accounts: dict[str, plan.Account], users: Iterable[User]) -> Plan:
    services = _Services(accounts)
    return Plan("the set-up", tuple(accounts.values()), tuple(Cohort(Member(services.of(user))) for user in users))


def with_true_contents(lifted: Plan) -> Plan:
    """A stream that `render` wrote listens on one door, and holds only what the services can send through it."""
    rendered = {account.name for account in lifted.shared if account.role != "foreign"}
    if not rendered:
        return lifted
    routes, stored = Routes(lifted), dict[tuple[str, str | None], list[SubjectSet]]()
    for service in (cohort.model.service for cohort in lifted.cohorts if cohort.model.service.account in rendered):
        bus = routes.buses[service.account]
        for write in routes.spread(bus, bus.anything & permitted(service.publish), "core"):
            stored.setdefault((write.account, write.stream), []).append(write.subjects)

    def refilled(account: plan.Account) -> plan.Account:
        streams = (replace(s, holds=SubjectSet.union(stored.get((account.name, s.name), ()))) for s in account.streams)
        return replace(account, streams=tuple(streams))

    return replace(lifted, shared=tuple(refilled(each) if each.name in rendered else each for each in lifted.shared))


def _account(account: Account, setup: Setup, exports: Exports) -> plan.Account:
    unlisted = account.jetstream and not account.streams and not account.is_rendered
    streams = list(_buckets(setup.members.get(account.name, []))) if unlisted else account.streams
    return plan.Account(
        name=account.name,
        role="service" if account.is_rendered else "foreign",
        imports=tuple(dict.fromkeys(_import(each) for each in account.imports if not exports.refusal(each, account))),
        mappings=tuple(account.mappings),
        streams=tuple(replace(stream, holds=_holds(stream)) for stream in streams),
        unlisted_streams=unlisted,
        consumers=tuple(account.consumers),
        on_one_server=setup.servers == 1 and not setup.has_operator,
    )


def _import(claim: Import) -> plan.Import:
    local, subject = claim.local, claim.subject
    if claim.kind == "service":
        local, subject = renames.outward(local, subject)
    return plan.Import(claim.kind, claim.account, subject, local, claim.at)


def _holds(stream: Stream) -> SubjectSet:
    held = SubjectSet.of(*stream.listens)
    if any(not source.account and not source.consumer for source in stream.sources):
        return EVERYTHING  # It copies a stream that is beyond these files.
    if transform := stream.transform:
        return Transform.of(transform.source, transform.target).image(held) | (held - SubjectSet.of(transform.source))
    return held


def _buckets(users: list[User]) -> Iterator[Stream]:
    """A bucket that a permission names is a stream whose name and subjects are fixed by convention."""
    names: dict[tuple[str, str], None] = {}
    for permissions in {user.permissions: None for user in users}:
        for rights in (permissions.publish, permissions.subscribe):
            for entry in (*rights.allow, *rights.deny):
                if entry.subject[0] == "$" and (found := _BUCKET.search(entry.subject)):
                    names[(found[1] or found[3])[0], found[2] or found[4]] = None
    for kind, name in names:
        stream, prefix = ("KV", "$KV") if kind == "K" else ("OBJ", "$O")
        yield Stream(name=f"{stream}_{name}", listens=(f"{prefix}.{name}.>",))


class _Services:
    """Users with the same lists in one account are worked out once."""

    def __init__(self, accounts: dict[str, plan.Account]) -> None:
        self.accounts = accounts
        self.mappers = {name: Bus(account) for name, account in accounts.items() if account.mappings}
        self.models: dict[object, Service] = {}

    def of(self, user: User) -> Service:
        publish, subscribe = (enforced(user.permissions, action) for action in ACTIONS)
        queued = any(each.queue for each in user.permissions.subscribe.deny) and user.permissions
        key = (user.account, publish, subscribe, user.permissions.responds, queued)
        if key not in self.models:
            self.models[key] = self._model(user, publish, subscribe)
        return replace(self.models[key], name=user.name, roles=frozenset((user.account, user.login_name)), at=user.at)

    def _model(self, user: User, publish: plan.Permission, subscribe: plan.Permission) -> Service:
        writes, reads = permitted(publish), granted(user.permissions, "subscribe")
        unheard = permitted(subscribe, subscribing=True) - granted(user.permissions, "subscribe", subscribing=True)
        answers = user.permissions.responds or any(is_inbox(term.pattern) for term in writes.terms)
        if mapper := self.mappers.get(user.account):
            writes = mapper.unmapped(writes)  # The server checks a publish after it has mapped it.
        if self.accounts[user.account].role != "foreign":
            # Rendered permissions are a second fence, and often wider than what the imports bring.
            answers, reads = False, NOTHING
        writes, reads = writes.unreserved(), reads.unreserved()
        return Service(
            name=user.name,
            account=user.account,
            publish=publish,
            subscribe=subscribe,
            may_publish=writes,
            may_subscribe=reads,
            may_request=writes,
            unheard=unheard,
            may_answer=reads if answers else NOTHING,
        )
