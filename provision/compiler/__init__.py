"""From a policy to a Plan. Pure: no file, socket, clock or key, and a reordered policy gives the same Plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from provision.compiler.cohorts import group_services, value_kinds
from provision.compiler.dapr import SidecarCompiler
from provision.compiler.draft import Draft
from provision.compiler.fences import Unenforceable
from provision.compiler.links import MOST_LINKS, Links
from provision.compiler.parts import Parts
from provision.compiler.publishing import Outlet
from provision.compiler.storage import Storage
from provision.compiler.subscribing import Reading
from provision.diagnostics import MOST_FAULTS, BadInput, Diagnostic
from provision.plan import Account, Cohort, Member, Plan, Service, Sidecar, names
from provision.policy import Grant, Grants, model
from provision.subjects import Pattern, SubjectSet, Term, TooComplex, admitted, show, widen


def compile_plan(grants: Grants) -> Plan:
    return _Compiler(grants).plan()


class _Compiler:
    def __init__(self, grants: Grants) -> None:
        self.grants, self.policy = grants, grants.policy
        self.storage = Storage(grants)
        self.faults: list[Diagnostic] = list(islice(self.storage.faults(), MOST_FAULTS))
        self.parts = Parts(self.storage, value_kinds(grants, self.storage))
        self.shared: dict[str, Account] = {}
        self.drafts: dict[str, Draft] = {}
        self.granted: dict[str, Grant] = {}
        self.sidecars: dict[str, Sidecar] = {}

    def plan(self) -> Plan:
        self._stop_on_faults()
        for stream in self.policy.streams.values():
            try:
                self.shared[names.stream_account(stream.name)] = self.storage.account(stream)
            except Unenforceable as error:
                self.faults.append(stream.place.fault(f"stream {stream.name!r} {error.cause}", error.fix))
        groups = group_services(self.grants, self.storage, self.parts.kinds)
        links = self._draft_accounts([group[0] for group in groups])
        # An account that lists the instances of a `{name}` names the model's twins, and so cannot stand for them.
        if any(map(self._names_a_twin, groups)):
            groups = [part for g in groups for part in ([[one] for one in g] if self._names_a_twin(g) else [g])]
            links = self._draft_accounts([group[0] for group in groups])
        cohorts = []
        for group in groups:
            with self._compiling(group[0]):
                links.check_no_cycle(group[0].name)
                cohorts.append(self._cohort(group))
        self._stop_on_faults()
        return Plan(self.policy.name, tuple(account for _, account in sorted(self.shared.items())), tuple(cohorts))

    def _draft_accounts(self, services: list[model.Service]) -> Links:
        outlets: dict[str, list[Outlet]] = {}
        linked: dict[str, SubjectSet] = {}
        for service in services:
            with self._compiling(service):
                outlets[service.name], linked[service.name] = self._draft_parts(service)
        links = Links(outlets, self.drafts, self.granted, self.storage)
        for name in outlets:
            if links.count <= MOST_LINKS:
                with self._compiling(self.policy.services[name]):
                    self._connect(self.policy.services[name], linked[name], links)
        self._stop_on_faults()
        return links

    def _draft_parts(self, service: model.Service) -> tuple[list[Outlet], SubjectSet]:
        """All that depends on no other service. Returns its outlets, and what it may read from the others'."""
        name, placeholders = service.name, {value: f"{{{key}}}" for key, value in sorted(service.values.items())}
        draft = self.drafts[name] = Draft(name, placeholders)
        grant = self.granted[name] = self.grants.of(name)
        self.grants.require_values(service)
        parts = self.parts.of(grant, self._barred(service), placeholders)
        for part in parts:
            draft.add(part.draft)
        outlets = sorted((outlet for part in parts for outlet in part.outlets), key=lambda each: show(each.pattern))
        linked = SubjectSet.union([part.linked for part in parts]).ordered()
        return [outlet._replace(writer=name) for outlet in outlets], linked

    def _barred(self, service: model.Service) -> list[Pattern]:
        heard = (Term(admitted(widen(term.pattern))) for term in self.granted[service.name].subscribe.terms)
        guards = self.grants.guards(service, within=map(SubjectSet, ((), heard)))
        never = (template for guard in guards for template in guard.never.get("subscribe", ()))
        return [model.fill(template, service.values) or () for template in never]

    def _names_a_twin(self, group: list[model.Service]) -> bool:
        if len(group) == 1:
            return False
        foreign = self.drafts[group[0].name].tokens().difference(group[0].values.values())
        return any(not foreign.isdisjoint(twin.values.values()) for twin in group[1:])

    def _connect(self, service: model.Service, linked: SubjectSet, links: Links) -> None:
        draft, grant = self.drafts[service.name], self.granted[service.name]
        if service.dapr:
            compiler = SidecarCompiler(self.policy, service, draft, grant, Reading(grant.subscribe, self.storage))
            if linked or links.outlets[service.name]:
                compiler.check_stored()
            self.sidecars[service.name] = compiler.compile(service.dapr, self.shared)
        if linked:
            reading = Reading(linked, self.storage)
            reading.add_to(draft, links.connect(service.name, reading.allow), self._barred(service))
        if grant.publish or draft.consumers:
            draft.subscribe.allow.append(names.INBOX)

    def _cohort(self, group: list[model.Service]) -> Cohort:
        name, keys = group[0].name, sorted(group[0].values)
        draft, grant = self.drafts[name], self.granted[name]
        service = Service(
            name=name,
            account=name,
            publish=draft.permission(draft.publish),
            subscribe=draft.permission(draft.subscribe),
            may_publish=grant.publish,
            may_subscribe=grant.subscribe,
            may_request=grant.requests,
            may_answer=grant.answers,
            roles=frozenset(group[0].roles),
            values=tuple((key, group[0].values[key]) for key in keys),
            sidecar=self.sidecars.get(name),
            callers=self.grants.callers.get(name, ()),
        )
        consumers = tuple(sorted(draft.consumers, key=lambda consumer: (consumer.stream, consumer.name)))
        twins = {twin.name: tuple([twin.values[key] for key in keys]) for twin in group[1:]}
        return Cohort(Member(service, (draft.account(), *draft.helpers), consumers), twins)

    @contextmanager
    def _compiling(self, service: model.Service) -> Iterator[None]:
        """Keeps one service's fault for the end, so that a run reports those of all."""
        try:
            yield
        except BadInput as error:
            self.faults += error.diagnostics
        except TooComplex as error:
            self.faults.append(Diagnostic(service.place.key_span, f"for {service.name}, {error.cause}", error.fix))
            self._stop_on_faults()
        except Unenforceable as error:
            offers = (offer for offer in self.grants.offers(service) if offer.subjects.within(error.pattern))
            at = next(((offer.channel.place / "subjects").span for offer in offers), service.place.key_span)
            self.faults.append(Diagnostic(at, f"{service.name} {error.cause}", error.fix))

    def _stop_on_faults(self) -> None:
        if self.faults:
            raise BadInput(*self.faults)
