"""Grants that do nothing."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from provision.analysis import Citation, Finding
from provision.analysis.holders import Holders
from provision.diagnostics import Span, listing
from provision.plan import Plan
from provision.policy import PARTS, Grants, forbidden
from provision.policy.model import EVERYONE, OWNER, Channel, Service, fill
from provision.subjects import Pattern, PatternIndex, SubjectSet, Term, covers, meet

# For each list of a channel: the list at the other end, and the warning if nobody is there.
_OTHER_END = {
    "publishers": ("subscribers", "no-reader"),
    "subscribers": ("publishers", "no-writer"),
    "requesters": ("responders", "no-reader"),
    "responders": ("requesters", "no-writer"),
}
_FIELDS = dict(zip(_OTHER_END, ("may_publish", "may_subscribe", "may_request", "may_answer"), strict=True))


def _warning(rule: str, at: Span, message: str, fix: str, *because: Citation) -> Finding:
    return Finding(rule=rule, severity="warning", message=message, at=at, fix=fix, because=because)


def _numbers(items: Sequence[Hashable]) -> Sequence[int]:
    """Where each item stands first and last, so that one repeated many times gets one warning."""
    if len(items) <= 2:
        return range(len(items))
    last = {item: number for number, item in enumerate(items)}
    first = {items[number]: number for number in reversed(range(len(items)))}
    return sorted({*first.values(), *last.values()})


class ChannelAdvice:
    def __init__(self, grants: Grants, plan: Plan) -> None:
        self.grants, self.plan, self.policy = grants, plan, grants.policy
        self._topics = SubjectSet.of(*self.policy.topics)
        self._held: dict[tuple[str, bool], SubjectSet] = {}
        self._models: dict[str, list[Service]] = {}  # By each name that they answer to.
        for cohort in plan.cohorts:
            service = self.policy.services[cohort.model.service.name]
            for name in {service.name, EVERYONE, OWNER, *service.roles}:
                self._models.setdefault(name, []).append(service)

    def findings(self) -> Iterator[Finding]:
        for channel in self.policy.channels.values():
            if not (subjects := self.grants.subjects_of(channel)) or not any(channel.parts.values()):
                why = "names no publisher, subscriber, requester or responder" if subjects else "has no subject left"
                fix = "name some, or remove it" if subjects else "narrow its `except`, or remove it"
                yield _warning("empty-channel", channel.place.key_span, f"channel {channel.name!r} {why}", fix)
                continue
            numbers = _numbers(channel.subjects)
            siblings = PatternIndex((channel.subjects[number], number) for number in numbers)
            for number in numbers:
                yield from self._pattern(channel, number, siblings)
            for part, names in channel.parts.items():
                for number in _numbers(names):
                    if names[number] in self._models and (found := self._name(channel, part, number)):
                        yield found

    def _pattern(self, channel: Channel, number: int, siblings: PatternIndex[int]) -> Iterator[Finding]:
        template, place = channel.subjects[number], channel.place / "subjects" / number
        patterns, written = self.grants.instances.patterns(template), ".".join(template)
        if self._topics and not any(map(self._topics.overlapping, patterns)):
            deeper = template[-1] == "*" and any(self._topics.overlapping((*each, ">")) for each in patterns)
            fix = "its last `*` is one token; write `>`" if deeper else "check the spelling, or add a topic"
            yield _warning("matches-no-topic", place.span, f"{written} matches nothing in `topics`", fix)
        for other in siblings.overlapping(template) if len(channel.subjects) > 1 else ():
            wider = channel.subjects[other]
            if covers(wider, template) and (other < number or wider != template):
                message = f"{written} adds nothing to {'.'.join(wider)} in channel {channel.name!r}"
                yield _warning("covered-grant", place.span, message, "remove it")
                return
        subjects = self.grants.subjects_of(channel)
        if len(channel.subjects) > 1:
            subjects = SubjectSet.of(*patterns) & subjects
        for part, (other_end, rule) in _OTHER_END.items():
            if channel.parts[part] and self._is_unmet(subjects, part, other_end):
                message = f"{written} has {part}, but no {other_end} in any channel"
                yield _warning(rule, place.span, message, f"name its `{other_end}`, or remove the grant")

    def _is_unmet(self, subjects: SubjectSet, part: str, other_end: str) -> bool:
        """Whether one end has some of the subjects, and the other end has none of those."""
        if any(term in self._terms[part] and term in self._terms[other_end] for term in subjects.terms):
            return False
        # The first members of the cohorts nearly always settle it, and spelling out the others takes time.
        for twins in (False, True):
            held, theirs, used = self._holding(part, twins), self._holding(other_end, twins), False
            for term in (term for asked in subjects.terms for term in held.overlapping(asked.pattern)):
                if own := SubjectSet([term]) & subjects:
                    used = True
                    if theirs.meets(own):
                        return False
        return used

    @cached_property
    def _terms(self) -> dict[str, set[Term]]:
        return {part: set(self._holding(part, twins=False).terms) for part in _FIELDS}

    def _holding(self, part: str, twins: bool) -> SubjectSet:
        """All that any service has as a member of this kind of list."""
        if (part, twins) not in self._held:
            held = [(cohort, getattr(cohort.model.service, _FIELDS[part])) for cohort in self.plan.cohorts]
            everything = Holders(held).everything() if twins else SubjectSet.union(s for _, s in held)
            self._held[part, twins] = everything
        return self._held[part, twins]

    def _name(self, channel: Channel, part: str, number: int) -> Finding | None:
        name, place = channel.parts[part][number], channel.place / part / number
        if cover := self._cover(channel, part, name):
            other, wider = cover
            message = f"{name} gains nothing as one of the {part} of channel {channel.name!r}"
            at = (other.place / part / other.parts[part].index(wider)).span
            because = Citation(at, f"channel {other.name!r} grants all of it to {wider}")
            return _warning("covered-grant", place.span, message, "remove it from this list", because)
        if guards := self._cancelling(channel, part, name):
            names = listing(map(repr, guards))
            message = f"all that channel {channel.name!r} grants {name} as one of its {part} is taken away by {names}"
            lines = (Citation(self.policy.rules[guard].place.key_span, f"guard {guard!r}") for guard in guards)
            return _warning("cancelled-grant", place.span, message, "remove it from this list", *lines)
        return None

    @cached_property
    def _listed(self) -> dict[tuple[str, str], PatternIndex[Channel]]:
        entries: dict[tuple[str, str], list[tuple[Pattern, Channel]]] = {}
        for channel in self.policy.channels.values():
            covered = [(term.pattern, channel) for term in self.grants.subjects_of(channel).terms]
            for part, names in channel.parts.items():
                for name in dict.fromkeys(names) if names else ():
                    entries.setdefault((part, name), []).extend(covered)
        return {key: PatternIndex(listed) for key, listed in entries.items()}

    def _cover(self, channel: Channel, part: str, name: str) -> tuple[Channel, str] | None:
        """Another grant that makes this one needless, whoever comes to hold the name. Of two equals, the first."""
        subjects, service = self.grants.subjects_of(channel), self.policy.services.get(name)
        if name == OWNER and channel.excepted:  # An owner's `except` takes out its own instance only.
            return None
        roles = service.roles if service and name not in self.policy.roles else ()
        first = subjects.terms[0].pattern
        for wider in dict.fromkeys((name, *roles, EVERYONE)):
            index = self._listed.get((part, wider)) if wider != OWNER else None
            for pattern, other in index.near(first) if index else ():
                if (other is channel and wider == name) or not meet(pattern, first):
                    continue
                if not subjects <= (theirs := self.grants.subjects_of(other)):
                    continue
                if wider != name or not theirs <= subjects or other.place.key_span < channel.place.key_span:
                    return other, wider
        return None

    def _cancelling(self, channel: Channel, part: str, name: str) -> list[str]:
        """The guards that together leave no holder of the name any of the channel."""
        guards: dict[str, None] = {}
        for service in self._models[name]:
            left = self.grants.subjects_of(channel)
            if name == OWNER:
                left &= SubjectSet.of(*filter(None, (fill(template, service.values) for template in channel.subjects)))
            if left.meets(getattr(self.plan.cohort_of[service.name].model.service, _FIELDS[part])):
                return []  # No guard has taken away what it holds.
            for guard in self.grants.guards(service, within=(left, left)):
                if taken := left and forbidden(guard, PARTS[part], service.values, left):
                    guards[guard.name] = None
                    left -= taken
            if left:
                return []
        return list(guards)
