"""What the rules of one policy forbid and those of the other do not.

Guards are held against guards, and invariants against invariants: one takes access away and the other only objects to
it, so neither stands in for the other. Names do not count, nor how the claims are shared out among the rules.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from provision.analysis import Citation
from provision.analysis.proofs import state
from provision.analysis.tidy import brief, tidy
from provision.diagnostics import BadInput, Span
from provision.diff.pairs import Pair, Side, specialised
from provision.diff.records import Change, name_services
from provision.diff.roles import limits, role_names
from provision.policy import ACTIONS, Action, Instances, Rule, RuleIndex, forbidden
from provision.policy.model import EVERYONE, Template, placeholders
from provision.subjects import EVERYTHING, NOTHING, SubjectSet

_MOST_ROLE_SETS = 2_000
_ANY_SERVICE = "{service}"


class _Judged(NamedTuple):
    """A service, or one that may be declared later. Its roles have their names in the loose policy."""

    name: str
    roles: frozenset[str]
    values: Mapping[str, str]


class RuleDiff:
    """The rules of `strict` that `loose` does not keep up. For `strengthened`, `strict` is the new policy."""

    def __init__(
        self, strict: Side, loose: Side, pairs: list[Pair], direction: Literal["weakened", "strengthened"]
    ) -> None:
        self.strict, self.loose, self.pairs, self.weakened = strict, loose, pairs, direction == "weakened"
        self.new = loose if self.weakened else strict
        renamed = role_names(strict, loose)
        self.names = {role: renamed.get(role, f"{role} (gone)") for role in strict.policy.roles}
        self.rules = [
            replace(rule, who=self._renamed(rule.who), everyone_but=self._renamed(rule.everyone_but))
            for rule in strict.policy.rules.values()
        ]
        kept = set(map(_wording, loose.policy.rules.values()))
        self.edited = [rule for rule in self.rules if _wording(rule) not in kept]
        templates = (t for rule in (*self.rules, *loose.policy.rules.values()) for t in _templates(rule))
        self.any_values = {key: f"{{{key}}}" for key in {"service", *(k for t in templates for k in placeholders(t))}}

    def _renamed(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self.names.get(name, name) for name in names)

    def changes(self) -> tuple[Change, ...]:
        found = list(self._for_services())
        told = {(change.rule, change.action, change.subjects) for change in found}
        for rule in self.edited:
            future = (change for action in ACTIONS for change in self._for_future_services(rule, action))
            found += [change for change in future if (change.rule, change.action, change.subjects) not in told]
            found += [*self._single_writer(rule), *self._no_flow(rule)]
        return tuple(sorted(found, key=lambda change: change.rule or ""))

    def _for_services(self) -> Iterator[Change]:
        groups: dict[tuple[str, Action, SubjectSet, bool], list[tuple[Pair, str]]] = {}
        everything, edited = RuleIndex(self.rules), RuleIndex(self.edited)
        for pair in self.pairs:
            if not (service := self.loose.services.get(pair.first)):
                continue
            now = _Judged(service.name, frozenset(service.roles), self.any_values | service.values)
            freed = {(rule.name, action): (part, False) for rule, action, part in self._freed(edited, now, now)}
            if self.weakened and (was := self.strict.services.get(service.name)):
                before = _Judged(was.name, frozenset(self._renamed(was.roles)), self.any_values | was.values)
                moved = before != now or was.acts_for != service.acts_for
                for rule, action, part in self._escaped(everything, before, now) if moved else ():
                    freed.setdefault((rule.name, action), (part, True))
            for (name, action), (part, by_itself) in freed.items():
                groups.setdefault((name, action, pair.generalised(part), by_itself), []).append((pair, part.example()))
        for (name, action, part, by_itself), members in groups.items():
            names = tuple(sorted(name for pair, _ in members for name in pair.names))
            subjects = specialised(part, (pair for pair, _ in members))
            change = self._limit(name, action, name_services(names), subjects)
            change = replace(change, services=names, example=members[0][1])
            cause = "the service's own entry has changed"
            yield replace(change, at=self.new.place_of(names[0]), cause=cause) if by_itself else change

    def _escaped(self, rules: RuleIndex, before: _Judged, now: _Judged) -> list[tuple[Rule, Action, SubjectSet]]:
        """What a service frees itself from. Where it also gains access there, the gain is what the diff shows."""
        if now.name in self.strict.grants.callers and now.name in self.loose.grants.callers:
            return []
        freed = list(self._freed(rules, before, None if now.name in self.loose.grants.callers else now))
        has, had = self.loose.rights, self.strict.rights
        shown = {rule.name for rule, a, part in freed if (part & has(now.name, a)) - had(now.name, a)}
        return [each for each in freed if each[0].name not in shown]

    def _freed(
        self, rules: RuleIndex, before: _Judged, now: _Judged | None
    ) -> Iterator[tuple[Rule, Action, SubjectSet]]:
        """`now` is None for a gateway, which is judged only through its callers."""
        for rule in rules.judging(before.name, before.roles):
            for action in ACTIONS:
                part = forbidden(rule, action, before.values, EVERYTHING)
                if part := self._left_by(self._judging(now, rule), action, now.values, part) if now else part:
                    yield rule, action, tidy(part)

    def _judging(self, judged: _Judged, like: Rule) -> list[Rule]:
        return [rule for rule in self.loose.grants.rules.judging(judged.name, judged.roles) if rule.kind == like.kind]

    @staticmethod
    def _left_by(rules: list[Rule], action: Action, values: Mapping[str, str], subjects: SubjectSet) -> SubjectSet:
        for rule in rules:
            subjects -= forbidden(rule, action, values, EVERYTHING) if subjects else NOTHING
        return subjects

    def _for_future_services(self, rule: Rule, action: Action) -> Iterator[Change]:
        """Searches for roles that the rule would judge, and with which a service slips past the other policy's."""
        barred, roles = forbidden(rule, action, self.any_values, EVERYTHING), self.loose.policy.roles
        queue = [frozenset({name} - {EVERYONE}) for name in rule.who if name == EVERYONE or name in roles]
        seen = set(queue)
        for held in queue if barred else ():
            if not held.isdisjoint(rule.everyone_but):
                continue
            judging = self._judging(_Judged(_ANY_SERVICE, held, self.any_values), rule)
            ways_out = {each.name: (roles.keys() & each.everyone_but) - {*rule.everyone_but} for each in judging}
            rest = self._left_by([each for each in judging if not ways_out[each.name]], action, self.any_values, barred)
            if freed := self._left_by(judging, action, self.any_values, rest):
                who = f"a new service that holds {' and '.join(sorted(held))}" if held else "a new service"
                yield self._limit(rule.name, action, who, tidy(freed))
                return
            for each in (each for each in judging if forbidden(each, action, self.any_values, rest)):
                fresh = [more for role in sorted(ways_out[each.name]) if (more := held | {role}) not in seen]
                seen.update(fresh)
                queue += fresh
            if len(seen) > _MOST_ROLE_SETS + len(rule.who):
                cause = f"too many rules with `everyone_but` overlap {rule.kind} {rule.name!r} to compare them with it"
                raise BadInput(rule.place.fault(cause, "keep this rule as it is in both policies, or merge the others"))

    def _limit(self, name: str, action: Action, who: str, subjects: SubjectSet) -> Change:
        verb = {"publish": "publishing", "subscribe": "subscribing to"}[action]
        return replace(self._change(name, f"keeps {who} from {verb} {brief(subjects)}", subjects), action=action)

    @cached_property
    def _instances(self) -> Instances:
        return Instances([*(service.values for service in self.new.services.values()), self.any_values])

    @cached_property
    def _singly_written(self) -> SubjectSet:
        return self._instances.subjects(t for rule in self.loose.policy.rules.values() for t in rule.single_writer)

    def _single_writer(self, rule: Rule) -> Iterator[Change]:
        if freed := rule.single_writer and tidy(self._instances.subjects(rule.single_writer) - self._singly_written):
            yield self._change(rule.name, f"demands a single writer for {brief(freed)}", freed)

    def _no_flow(self, rule: Rule) -> Iterator[Change]:
        if not rule.no_flow:
            return
        subjects = self._instances.subjects
        source, target, ignored = map(subjects, rule.no_flow)
        unwatched, blind = [(source, target)], NOTHING
        for flow in (other.no_flow for other in self.loose.policy.rules.values() if other.no_flow):
            their_source, their_target, their_ignored = map(subjects, flow)
            if more := their_ignored - ignored:
                blind |= more if source & their_source and target & their_target else NOTHING
                continue
            halves = (((s - their_source, t), (s & their_source, t - their_target)) for s, t in unwatched)
            unwatched = [(s, t) for half in halves for s, t in half if s and t]
        for start, end in unwatched:
            way = f" by way of {brief(tidy(blind))}" if blind else ""
            text = f"keeps {brief(tidy(start))} from flowing into {brief(tidy(end))}{way}"
            yield self._change(rule.name, text, tidy(blind or start))

    def _change(self, name: str, claim: str, subjects: SubjectSet) -> Change:
        rule, namesake = self.strict.policy.rules[name], self.loose.policy.rules.get(name)
        if not namesake:
            cause = "it is removed" if self.weakened else "it is new"
        elif namesake.kind != rule.kind:
            cause = f"it was of the kind {(rule if self.weakened else namesake).kind}, and has changed its kind"
        else:
            old, new = (rule, namesake) if self.weakened else (namesake, rule)
            cause = f"it said: {state(old)}. It says: {state(new)}"
        current = self.new.policy.rules.get(name)
        at: Span = current.place.key_span if current else self.new.section(f"{rule.kind}s")
        return Change(
            message=f"{rule.kind} {name!r} {'no longer' if self.weakened else 'now'} {claim}",
            at=at,
            subjects=subjects,
            example=subjects.example(),
            cause=cause,
            because=(Citation(rule.place.key_span, rule.description or state(rule)),),
            rule=name,
        )


def _wording(rule: Rule) -> object:
    lists = (rule.who, rule.everyone_but, rule.single_writer, *(rule.no_flow or ()))
    return limits(rule), *map(frozenset, lists)


def _templates(rule: Rule) -> Iterator[Template]:
    for templates in (*rule.never.values(), *rule.only.values(), rule.single_writer, *(rule.no_flow or ())):
        yield from templates
