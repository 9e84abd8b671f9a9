"""Chooses the subjects to try. Their number for each service does not grow with the services."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from provision.analysis.access import granted
from provision.analysis.proofs import state
from provision.api import CompiledPolicy
from provision.cases import Case
from provision.diagnostics import Span
from provision.plan import Service
from provision.policy import ACTIONS, Action, Rule, forbidden
from provision.policy.model import Example
from provision.policy.rules import own_subjects
from provision.subjects import SubjectSet, Term, generalised
from provision.verify import attempts
from provision.verify.attempts import Check, Trial
from provision.verify.cast import Cast, covers

_TESTS = Check("test", "tests", "the examples under `tests` hold")
_CASES = Check("case", "cases", "the rows of the table hold")
_OTHERS_PER_RULE = 3  # Subjects of others' channels, besides all that the rule takes from the service's own.
# Channels that a service is not in. Services that differ only in their names share them out.
_FOREIGN_FOR_FIRST, _FOREIGN_FOR_TWIN = 24, 2


def rule_check(rule: Rule) -> Check:
    return Check(rule.kind, rule.name, state(rule), rule.place.key_span)


class Trials:
    def __init__(self, compiled: CompiledPolicy) -> None:
        self.compiled, self.policy, self.services = compiled, compiled.policy, compiled.plan.services
        self.in_use = SubjectSet.union(map(compiled.grants.subjects_of, self.policy.channels.values())).ordered()
        self.cast = Cast(compiled.plan)
        self._checks = {name: rule_check(rule) for name, rule in self.policy.rules.items()}

    def all(self, cases: Iterable[Case] = ()) -> list[Trial]:
        """Those of one login are together."""
        trials = [trial for number, each in enumerate(self.services.values()) for trial in self._of(each, number)]
        trials += [trial for rule in self.policy.rules.values() for trial in self._single_writer(rule)]
        rows: list[tuple[Check, Example | Case, Span]] = [(_TESTS, test, test.place.span) for test in self.policy.tests]
        for check, row, at in rows + [(_CASES, case, case.at) for case in cases]:
            for subject in self.examples(row.service, row.action, row.subject, whole=True):
                trials += self.expecting(check, row.service, row.action, subject, row.allowed, at)
        return sorted(dict.fromkeys(trials), key=lambda trial: trial.login)

    def expecting(
        self, check: Check, service: str, action: Action, subject: str, allowed: bool, at: Span | None = None
    ) -> list[Trial]:
        """A service has the access of its gateways: one of their credentials must work, or none may."""
        logins = [service, *(gateway.name for gateway in self.compiled.access.gateways.get(service, ()))]
        if allowed:
            logins = [next((name for name in logins if subject in granted(self.services[name], action)), service)]
        return [Trial(check, service, login, action, subject, allowed, at) for login in logins]

    def examples(self, service: str, action: Action, pattern: str, *, whole: bool) -> list[str]:
        """Subjects that settle whether a service has the whole of a pattern, or else whether it has any part."""
        asked = self.compiled.questions.asked(action, pattern) or SubjectSet.of(pattern)
        access = self.compiled.access.of(service, action)
        if decisive := asked - access if whole else asked & access:
            asked = decisive
        return list(dict.fromkeys(term.example() for term in ((asked & self.in_use) or asked).terms[:_OTHERS_PER_RULE]))

    def _of(self, service: Service, number: int) -> Iterator[Trial]:
        name = service.name
        for action in ACTIONS:
            own, access = granted(service, action), self.compiled.access.of(name, action)
            for term in own.terms:
                for subject in self.cast.examples(term):
                    yield Trial(attempts.GRANTS, name, name, action, subject, True)
                if deep := _deeper(term):
                    yield Trial(attempts.DEEP_TOPICS, name, name, action, deep.example(), True)
                if term.pattern[-1] == "*" and (below := SubjectSet.of((*term.pattern, ">")) - access):
                    yield Trial(attempts.WIDER_WILDCARD, name, name, action, below.example(), False)
            check = attempts.DEFAULT_DENY if own else attempts.NO_GRANT
            for subject in self._not_granted(service, action, number):
                if not covers(access, subject):  # A gateway may have it.
                    yield from self.expecting(check, name, action, subject, False)
        yield Trial(attempts.EAVESDROPPING, name, name, "subscribe", "_INBOX.other", False)
        # Rules judge a gateway through its callers.
        for rule in () if service.callers else self.compiled.grants.rules.judging(name, service.roles):
            for action in ACTIONS:
                for subject in self._forbidden(rule, service, action):
                    yield from self.expecting(self._checks[rule.name], name, action, subject, False)

    def _not_granted(self, service: Service, action: Action, number: int) -> list[str]:
        own, terms = granted(service, action), self.in_use.terms
        is_first = self.compiled.plan.cohort_of[service.name].model.service.name == service.name
        most = _FOREIGN_FOR_FIRST if is_first else _FOREIGN_FOR_TWIN
        foreign = [terms[(number * most + step) % len(terms)] for step in range(min(most, len(terms)))]
        holes = [Term(hole) for term in own.terms for hole in term.holes]
        found = [rest.example() for term in (*holes, *foreign) if (rest := SubjectSet([term]) - own)]
        return found or [term.example() for term in (SubjectSet.of(">") - own).terms[:1]]

    def _forbidden(self, rule: Rule, service: Service, action: Action) -> Iterator[str]:
        """First what the rule cuts out of the service's channels, then what others really use."""
        if action not in rule.never and action not in rule.only:
            return
        values = dict(service.values)
        offered = SubjectSet.union(o.subjects for o in self.compiled.grants.offers(self.policy.services[service.name]))
        cut = [term.example() for term in forbidden(rule, action, values, offered).terms]
        named = own_subjects(rule, rule.never.get(action, ()), values)
        yield from cut
        # The likeliest way past an `only` is to the same subject with a neighbour's values.
        alike = [generalised(each) for each in rule.only.get(action, ())]
        for region in (*(term.pattern for term in named.terms), *alike, *([(">",)] if action in rule.only else [])):
            used = self.in_use.terms if region == (">",) else self.in_use.overlapping(region)
            parts = (forbidden(rule, action, values, SubjectSet([term]).within(region)) for term in used)
            found = [part.example() for part in islice(filter(None, parts), _OTHERS_PER_RULE)]
            yield from found or (t.example() for t in forbidden(rule, action, values, SubjectSet.of(region)).terms[:1])

    def _single_writer(self, rule: Rule) -> Iterator[Trial]:
        """Each writer's subject is tried by the next writer."""
        if not rule.single_writer:
            return
        subjects = self.compiled.grants.instances.subjects(rule.single_writer)
        owned = [(name, own.example()) for name, s in self.services.items() if (own := s.may_publish & subjects)]
        rivals = owned if len(owned) > 1 else [*owned, *((name, "") for name in islice(self.services, 2))]
        for (_, subject), (rival, _) in pairwise([*rivals, *rivals[:1]] if owned else ()):
            if subject and subject not in self.compiled.access.of(rival, "publish"):
                yield from self.expecting(self._checks[rule.name], rival, "publish", subject, False)


def _deeper(term: Term) -> Term | None:
    return Term.of((*term.pattern[:-1], "*", "*", ">"), term.holes) if term.pattern[-1] == ">" else None
