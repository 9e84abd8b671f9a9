"""Which `never` and `only` rules judge a service, and what each forbids it."""

from collections.abc import Iterable, Mapping

from provision.diagnostics import BadInput
from provision.policy.model import ACTIONS, EVERYONE, Action, Rule, Template, fill, placeholders
from provision.subjects import PatternIndex, SubjectSet

_FEW_RULES = 4


class RuleIndex:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_name: dict[str, list[Rule]] = {}
        self._blanket: list[Rule] = []  # For everyone, and about the same subjects for each.
        for rule in rules:
            if EVERYONE in rule.who and rule.never and not rule.only and not rule.uses_values:
                self._blanket.append(rule)
            else:
                for name in rule.who if rule.never or rule.only else ():
                    self._by_name.setdefault(name, []).append(rule)
        self._by_subject = [
            PatternIndex((template, rule) for rule in self._blanket for template in rule.never.get(action, ()))
            for action in ACTIONS
        ]
        self.narrows = len(self._blanket) > _FEW_RULES  # Whether `within` is worth giving.

    def judging(self, service: str, roles: Iterable[str], within: Iterable[SubjectSet] | None = None) -> list[Rule]:
        """The `never` and `only` rules for a service, in order of name.

        `within` has some subjects for each action. A rule may then be left out if it uses no `{name}` and forbids none
        of those. That keeps the work linear where each team has a rule for everyone else.
        """
        held, blanket = {service, EVERYONE, *roles}, self._blanket
        if not blanket and not self._by_name:
            return []
        if self.narrows and within is not None:
            asked = zip(self._by_subject, within, strict=True)
            blanket = [rule for index, each in asked for term in each.terms for rule in index.overlapping(term.pattern)]
        found = {rule.name: rule for name in held for rule in self._by_name.get(name, ())}
        found |= {rule.name: rule for rule in blanket}
        return [rule for _, rule in sorted(found.items()) if held.isdisjoint(rule.everyone_but)]


def forbidden(rule: Rule, action: Action, values: Mapping[str, str], subjects: SubjectSet) -> SubjectSet:
    """The part of `subjects` that the rule does not let a service with these values have."""
    found = subjects & own_subjects(rule, rule.never.get(action, ()), values)
    return found | (subjects - own_subjects(rule, rule.only[action], values)) if action in rule.only else found


def own_subjects(rule: Rule, templates: tuple[Template, ...], values: Mapping[str, str]) -> SubjectSet:
    if not any(map(placeholders, templates)):
        return SubjectSet.of(*templates)
    for key in (key for template in templates for key in placeholders(template) if key not in values):
        cause = f"{rule.kind} {rule.name!r} judges {values['service']}, which has no value for {{{key}}}"
        raise BadInput(rule.place.fault(cause, f"add `{key}` to that service's `vars`, or leave it out of `who`"))
    return SubjectSet.of(*(fill(template, values) or () for template in templates))
