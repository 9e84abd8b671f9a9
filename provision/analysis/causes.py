"""The lines that decide whether a service may use a subject."""

from collections.abc import Iterator

from provision.analysis.access import Access
from provision.analysis.findings import Citation
from provision.analysis.routes import Reach
from provision.diagnostics import Span, listing
from provision.policy import PARTS, Action, Grants, Offer, forbidden, model
from provision.subjects import SubjectSet, generalised

_ROUTES = {
    "core": "by publish and subscribe",
    "reply": "by naming it as the reply subject of a request",
    "consumer": "through a consumer",
    "sourcing": "through a stream that copies it",
    "api": "through the JetStream API",
}


def describe(reach: Reach) -> str:
    where = f"stream {reach.stream!r}" if reach.stream else f"account {reach.account!r}"
    return f"{_ROUTES[reach.route]}, in {where}"


class Causes:
    """With no `grants`, as for a set-up that has no policy, it cites the users and imports of the Plan."""

    def __init__(self, access: Access, grants: Grants | None = None) -> None:
        self.access, self.grants = access, grants

    def offers(self, name: str, action: Action, subject: str) -> Iterator[Offer]:
        """Those that give the service this subject, before any guard."""
        return self.grants.offers_of(self.grants.policy.services[name], action, subject) if self.grants else iter(())

    def place_of(self, service: str) -> Span:
        if self.grants:
            return self.grants.policy.services[service].place.key_span
        return self.access.plan.cohort_of[service].model.service.at or Span(self.access.plan.name)

    def allowing(self, service: str, action: Action, subject: str) -> tuple[Citation, ...]:
        found = list(self._own(service, action, subject))
        for gateway in () if found else self.access.gateways.get(service, ()):
            if through := list(self._own(gateway.name, action, subject)):
                text = f"{service} shares the gateway {gateway.name}, and so has all of its access"
                found += [Citation(self.place_of(gateway.name), text), *through]
        return tuple(dict.fromkeys(found))

    def _own(self, service: str, action: Action, subject: str) -> Iterator[Citation]:
        cohort = self.access.plan.cohort_of[service]
        for reach in self.access.excess(cohort.model.service, action):
            if subject in reach.subjects.renamed(cohort.renaming(service)):
                yield Citation(self.place_of(service), f"{service} is not granted it, yet reaches it {describe(reach)}")
                yield from (Citation(at, "this import carries it") for at in reach.through)
                return
        if not self.grants:
            if subject in self.access.of(service, action):
                yield Citation(self.place_of(service), f"the permissions of {service} admit it")
            return
        yield from self._granting(self.grants, service, action, subject)
        for caller in self.grants.callers.get(service, ()):
            if lines := list(self._granting(self.grants, caller, action, subject)):
                at = (self.grants.policy.services[service].place / "acts_for").span
                yield from (Citation(at, f"{service} acts for {caller}"), *lines)
                return

    def _granting(self, grants: Grants, name: str, action: Action, subject: str) -> Iterator[Citation]:
        service, asked = grants.policy.services[name], SubjectSet.of(subject)
        if not any(forbidden(guard, action, service.values, asked) for guard in grants.guards(service, (asked, asked))):
            for offer in self.offers(name, action, subject):
                yield from _cite_offer(service, offer, subject)

    def denying(self, name: str, action: Action, subject: str) -> tuple[Citation, ...]:
        """Which guard took the subject away, or what is missing."""
        if not (grants := self.grants):
            return (Citation(self.place_of(name), f"no permission or import of {name} reaches it"),)
        service, asked = grants.policy.services[name], SubjectSet.of(subject)
        offers = list(self.offers(name, action, subject))
        found = [line for offer in offers for line in _cite_offer(service, offer, subject)]
        found = found or list(self._missing(grants, service, action, subject))
        for guard in grants.guards(service):
            if forbidden(guard, action, service.values, asked):
                verb = "takes it away" if offers else "forbids it in any case"
                found.append(Citation(guard.place.key_span, f"guard {guard.name!r} {verb}"))
        return tuple(dict.fromkeys(found))

    def _missing(self, grants: Grants, service: model.Service, action: Action, subject: str) -> Iterator[Citation]:
        covering = [c for c in grants.policy.channels.values() if subject in grants.instances.subjects(c.subjects)]
        if not covering:
            yield Citation(Span(next(iter(grants.policy.files))), "no channel covers this subject")
        held = {service.name, model.EVERYONE, *service.roles}
        for channel in covering:
            lists = [part for part, granted in PARTS.items() if granted == action and channel.parts[part]]
            names = [name for part in lists for name in channel.parts[part]]
            if subject not in grants.subjects_of(channel) and (model.OWNER in names or not held.isdisjoint(names)):
                yield Citation((channel.place / "except").span, f"channel {channel.name!r} excepts it")
            elif names:
                text = f"channel {channel.name!r} grants it to {listing(names)}, and {service.name} is none of them"
                yield Citation((channel.place / lists[0]).span, text)
            else:
                yield Citation(channel.place.key_span, f"channel {channel.name!r} covers it, but lets nobody {action}")


def _cite_offer(service: model.Service, offer: Offer, subject: str) -> Iterator[Citation]:
    channel = offer.channel
    wild = map(generalised, channel.subjects)
    number = next(number for number, pattern in enumerate(wild) if subject in SubjectSet.of(pattern))
    pattern = ".".join(channel.subjects[number])
    yield Citation((channel.place / "subjects" / number).span, f"channel {channel.name!r} covers {pattern}")
    listed = channel.place / offer.part / channel.parts[offer.part].index(offer.name)
    yield Citation(listed.span, f"its {offer.part} include {offer.name}")
    if offer.name in service.roles:
        held = service.place / "roles" / service.roles.index(offer.name)
        yield Citation(held.span, f"{service.name} holds the role {offer.name}")
