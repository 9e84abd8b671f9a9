"""The two policies, and their services in groups that change alike, so that the work is done once for a group."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from provision.analysis import Causes
from provision.analysis.tidy import compact_access
from provision.diagnostics import Span
from provision.diff.records import Right
from provision.policy import ACTIONS
from provision.subjects import NOTHING, Pattern, SubjectSet, Token, parse, token_kinds


class Side:
    def __init__(self, causes: Causes) -> None:
        assert causes.grants, "only policies can be compared"
        self.causes, self.access, self.grants = causes, causes.access, causes.grants
        self.policy, self.plan = self.grants.policy, self.access.plan
        self.services = self.policy.services
        self.main_file = next(iter(self.policy.files))

    def rights(self, name: str, right: Right) -> SubjectSet:
        """By itself or through a gateway. A service that is not in this policy has none."""
        if not (cohort := self.plan.cohort_of.get(name)):
            return NOTHING
        if right == "publish" or right == "subscribe":
            return compact_access(self.access, name, right)
        users = (cohort.model.service, *self.access.gateways.get(name, ()))
        subjects = SubjectSet.union(user.may_request if right == "request" else user.may_answer for user in users)
        return subjects.renamed(cohort.renaming(name))

    def deployed(self, name: str) -> object:
        """The service's grant and accounts, and its gateways' grants. Where these are equal, so are its rights."""
        cohort = self.plan.cohort_of.get(name)
        return cohort and (cohort.model, cohort.renaming(name), self.access.gateways.get(name))

    def place_of(self, service: str) -> Span:
        return self.causes.place_of(service) if service in self.services else self.section("services")

    def section(self, key: str) -> Span:
        """Where something that is gone would stand."""
        entries = getattr(self.policy, "rules" if key in ("guards", "invariants") else key).values()
        place = next((entry.place for entry in entries if entry.place.path[0] == key), None)
        return place._replace(path=(key,)).key_span if place else Span(self.main_file, 1, 1)

    def tokens(self) -> set[Token]:
        """The literals and the sets of values that its grants, filters and rules are spelt with."""
        limits = (part for rule in self.policy.rules.values() for part in (*rule.never.values(), *rule.only.values()))
        patterns: set[Pattern] = {template for part in limits for template in part}
        consumers = (consumer for cohort in self.plan.cohorts for consumer in cohort.model.consumers)
        patterns.update(parse(text) for consumer in consumers for text in consumer.filters)
        for subjects in {self.access.of_cohort(cohort, action) for cohort in self.plan.cohorts for action in ACTIONS}:
            patterns.update(pattern for term in subjects.terms for pattern in (term.pattern, *term.holes))
        return {token for pattern in patterns for token in pattern}


class Pair(NamedTuple):
    """What holds for the first of these services holds for each of the others, with its own values."""

    names: list[str]
    values: list[dict[str, str]]  # Each one's, by placeholder. A value that changes has `{old key}` and `{new key}`.

    @property
    def first(self) -> str:
        return self.names[0]

    def generalised(self, subjects: SubjectSet) -> SubjectSet:
        """With placeholders for the first service's own values."""
        return subjects.renamed({value: placeholder for placeholder, value in reversed(self.values[0].items())})


def pair_services(old: Side, new: Side) -> list[Pair]:
    pairs: dict[Hashable, Pair] = {}
    kinds: dict[str, Hashable] = {}
    for name in sorted(old.services.keys() | new.services.keys()):
        before, after = old.services.get(name), new.services.get(name)
        key: Hashable = id(old.plan.cohort_of.get(name)), id(new.plan.cohort_of.get(name))
        if before and after and before.values != after.values:
            values = _both_values(before.values, after.values)
            # Each cohort says how its own policy treats a value, but not how the other policy does.
            kinds, own = kinds or token_kinds(old.tokens() | new.tokens()), list(values.values())
            key = key, *values, *((own.index(value), kinds.get(value)) for value in own)
        else:
            values = {f"{{{key}}}": value for key, value in sorted((before or new.services[name]).values.items())}
        pair = pairs.get(key) or pairs.setdefault(key, Pair([], []))
        pair.names.append(name)
        pair.values.append(values)
    return list(pairs.values())


def _both_values(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for key in sorted({*before, *after}):
        if key in before and key in after and before[key] != after[key]:
            values |= {f"{{old {key}}}": before[key], f"{{new {key}}}": after[key]}
        else:
            values[f"{{{key}}}"] = before.get(key) or after[key]
    return values


def specialised(subjects: SubjectSet, pairs: Iterable[Pair]) -> SubjectSet:
    """With its value for each placeholder that means the same to all of these services."""
    tokens = {token for term in subjects.terms for token in term.tokens}
    rows = [values for pair in pairs for values in pair.values]
    same = [token for token in rows[0] if token in tokens and all(row[token] == rows[0][token] for row in rows)]
    return subjects.renamed({placeholder: rows[0][placeholder] for placeholder in same})
