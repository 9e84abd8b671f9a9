"""Which edit made a service gain or lose a subject. A loss is a gain read backwards."""

from typing import Literal, NamedTuple

from provision.diagnostics import Span, listing
from provision.diff.pairs import Side
from provision.diff.records import Right
from provision.policy import Action, Offer, Rule, forbidden
from provision.policy.model import EVERYONE, OWNER, Service
from provision.subjects import SubjectSet

Direction = Literal["gained", "lost"]
ACTION_OF: dict[Right, Action] = {
    "publish": "publish",
    "subscribe": "subscribe",
    "request": "publish",
    "answer": "subscribe",
}
_LIST_OF = {"request": "requesters", "answer": "responders"}


class Cause(NamedTuple):
    """The text names no single service, so that it can be the same for many."""

    text: str
    at: Span


class Explainer:
    """`has` is the policy in which the service has the subject, and `lacks` is the other."""

    def __init__(self, has: Side, lacks: Side, direction: Direction) -> None:
        self.has, self.lacks, self.gained = has, lacks, direction == "gained"
        self.new = has if self.gained else lacks

    def cause(self, name: str, right: Right, subject: str) -> Cause:
        offer = self._offer(self.has, name, right, subject)
        if offer and not self._barring(self.has, self.has.services[name], right, subject):
            return self._own(name, offer, right, subject)
        gateways = [gateway.name for gateway in self.has.access.gateways.get(name, ())]
        for gateway in (g for g in gateways if subject in self.has.rights(g, right)):
            if name in self.lacks.grants.callers.get(gateway, ()):
                text = self._say(f"the gateway {gateway}, which it shares, gains it", f"its gateway {gateway} loses it")
            else:
                text = self._say(f"it now shares the gateway {gateway}", f"it no longer shares the gateway {gateway}")
            return Cause(text, self._service_key(gateway, "acts_for"))
        if name in self.has.grants.callers:
            text = self._say("it is a gateway, and holds this for a caller", "it held this for a caller, as a gateway")
            return Cause(text, self._service_key(name, "acts_for"))
        return Cause("no channel grants it: run `provision check`", self.new.place_of(name))

    def _own(self, name: str, offer: Offer, right: Right, subject: str) -> Cause:
        title, other = f"channel {offer.channel.name!r}", self.lacks.services.get(name)
        if other and self._offer(self.lacks, name, right, subject):
            return self._guard(self._barring(self.lacks, other, right, subject)[0], other, title)
        if not (theirs := self.lacks.policy.channels.get(offer.channel.name)):
            at = offer.channel.place.key_span if self.gained else self.new.section("channels")
            return Cause(f"{title} is {self._say('new', 'removed')}", at)
        if not other:
            text = self._say(
                f"it is a new service, and {title} grants this", f"it is removed, and {title} gave it this"
            )
            return Cause(text, self.new.place_of(name))
        place, now = (offer.channel if self.gained else theirs).place, self._say("now", "no longer")
        if offer.name not in theirs.parts[offer.part]:
            return Cause(f"the {offer.part} of {title} {now} include {offer.name}", (place / offer.part).span)
        if offer.name not in (name, EVERYONE, OWNER, *other.roles):
            text = f"it {now} holds the role {offer.name}, one of the {offer.part} of {title}"
            return Cause(text, self._service_key(name, "roles"))
        if offer.name == OWNER and other.values != self.has.services[name].values:
            return Cause(f"its `vars` {now} make it the owner in {title}", self._service_key(name, "vars"))
        if (theirs.subjects, theirs.excepted) == (offer.channel.subjects, offer.channel.excepted):
            text = f"{title} covers each declared service or value, and those have changed"
            return Cause(text, (place / "subjects").span)
        key = "except" if theirs.subjects == offer.channel.subjects else "subjects"
        return Cause(f"{title} {now} covers it", (place / key).span)

    def _guard(self, guard: Rule, judged: Service, channel: str) -> Cause:
        """The guard takes the subject away on the side that lacks it."""
        title, same = f"guard {guard.name!r}", self.has.policy.rules.get(guard.name)
        text = f"{title} {self._say('no longer', 'now')} takes it away from what {channel} grants"
        old, new = (self.has.services[judged.name], judged)[:: -1 if self.gained else 1]
        if same and (moved := {*old.roles} ^ {*new.roles}) & {*guard.who, *guard.everyone_but}:
            roles = sorted(moved & {*guard.who, *guard.everyone_but})
            edits = (f"it {'now' if role in new.roles else 'no longer'} holds the role {role}" for role in roles)
            return Cause(f"{listing(edits)}, so {text}", self._service_key(judged.name, "roles"))
        edited = self.new.policy.rules.get(guard.name)
        return Cause(text, edited.place.key_span if edited else self.new.section("guards"))

    @staticmethod
    def _offer(side: Side, name: str, right: Right, subject: str) -> Offer | None:
        offers = side.causes.offers(name, ACTION_OF[right], subject)
        return next((offer for offer in offers if offer.part == _LIST_OF.get(right, offer.part)), None)

    @staticmethod
    def _barring(side: Side, service: Service, right: Right, subject: str) -> list[Rule]:
        asked = SubjectSet.of(subject)
        guards = side.grants.guards(service, (asked, asked))
        return [guard for guard in guards if forbidden(guard, ACTION_OF[right], service.values, asked)]

    def _service_key(self, name: str, key: str) -> Span:
        service = self.new.services.get(name)
        return (service.place / key).key_span if service else self.new.place_of(name)

    def _say(self, if_gained: str, if_lost: str) -> str:
        return if_gained if self.gained else if_lost
