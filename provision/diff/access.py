"""The access that services have in one policy and lack in the other."""

from collections.abc import Iterator
from typing import NamedTuple

from provision.analysis.tidy import brief, tidy
from provision.diff.causes import ACTION_OF, Cause, Direction, Explainer
from provision.diff.pairs import Pair, Side, specialised
from provision.diff.records import Change, Right, name_services
from provision.policy import Action
from provision.subjects import SubjectSet, Term

_WITH_ANSWERS: dict[Action, Right] = {"publish": "request", "subscribe": "answer"}
_VERBS = {
    ("publish", False): "publish",
    ("subscribe", False): "subscribe",
    ("request", False): "publish requests, and get the answers, on",
    ("answer", False): "subscribe to requests, and answer them, on",
    ("request", True): "get answers to what it publishes on",
    ("answer", True): "answer what it reads on",
}


class _Kind(NamedTuple):
    right: Right
    answers_only: bool
    cause: str


class AccessDiff:
    def __init__(self, has: Side, lacks: Side, pairs: list[Pair], direction: Direction) -> None:
        self.has, self.lacks, self.pairs, self.direction = has, lacks, pairs, direction
        self._explainer = Explainer(has, lacks, direction)
        self._differences: dict[tuple[SubjectSet, SubjectSet], SubjectSet] = {}
        self._holders: dict[tuple[_Kind, Term], list[int]] = {}  # Numbers of pairs.
        self._examples: dict[tuple[_Kind, Term, int], tuple[str, Cause]] = {}
        for number, pair in enumerate(pairs):
            for right, answers_only, subjects in self._of(pair.first):
                for term in subjects.terms:
                    cause = self._explainer.cause(pair.first, right, example := term.example())
                    key = _Kind(right, answers_only, cause.text), pair.generalised(SubjectSet([term])).terms[0]
                    self._holders.setdefault(key, []).append(number)
                    self._examples[(*key, number)] = example, cause

    def _of(self, name: str) -> Iterator[tuple[Right, bool, SubjectSet]]:
        if self.has.deployed(name) == self.lacks.deployed(name):
            return
        for action, right in _WITH_ANSWERS.items():
            plain, answered = self._difference(name, action), self._difference(name, right)
            if answered:
                yield right, False, tidy(answered & plain)
                yield right, True, tidy(answered - plain)
                plain = tidy(plain - answered)
            yield action, False, plain

    def _difference(self, name: str, right: Right) -> SubjectSet:
        had, other = self.has.rights(name, right), self.lacks.rights(name, right)
        if had == other:
            return SubjectSet()
        kept = set(other.terms)
        fresh = SubjectSet(term for term in had.terms if term not in kept)
        near = SubjectSet(term for each in fresh.terms for term in other.overlapping(each.pattern))
        if (fresh, near) not in self._differences:
            self._differences[fresh, near] = tidy(fresh - near)
        return self._differences[fresh, near]

    def everything(self, action: Action) -> SubjectSet:
        """All that any service has here and lacks there."""
        terms: list[Term] = []
        for (kind, term), numbers in self._holders.items():
            if ACTION_OF[kind.right] == action and not kind.answers_only:
                rows = [values for number in numbers for values in self.pairs[number].values]
                terms += [term] if term.renamed(rows[0]) == term else map(term.renamed, rows)
        return SubjectSet(terms)

    def changes(self) -> tuple[Change, ...]:
        """Services that share a subject and its cause go together, and then the subjects that the same ones share."""
        holders: dict[tuple[_Kind, Term], dict[int, Term]] = {}
        for (kind, term), numbers in self._holders.items():
            spelt = specialised(SubjectSet([term]), (self.pairs[number] for number in numbers)).terms[0]
            holders.setdefault((kind, spelt), {}).update(dict.fromkeys(numbers, term))
        groups: dict[tuple[_Kind, tuple[int, ...]], list[tuple[Term, Term]]] = {}
        for (kind, spelt), terms in holders.items():
            groups.setdefault((kind, tuple(sorted(terms))), []).append((spelt, terms[min(terms)]))
        changes = []
        for (kind, members), both in groups.items():
            names = tuple(sorted(name for number in members for name in self.pairs[number].names))
            example, cause = self._examples[kind, both[0][1], members[0]]
            changes.append(self._change(kind, names, SubjectSet(spelt for spelt, _ in both), example, cause))
        return tuple(sorted(changes, key=lambda change: (change.action, change.example, change.services)))

    def _change(self, kind: _Kind, names: tuple[str, ...], subjects: SubjectSet, example: str, cause: Cause) -> Change:
        may, action = "may now" if self.direction == "gained" else "may no longer", ACTION_OF[kind.right]
        verb = _VERBS[kind.right, kind.answers_only]
        return Change(
            message=f"{name_services(names)} {may} {verb} {brief(subjects, None)}",
            at=cause.at,
            services=names,
            action=action,
            right=kind.right,
            answers_only=kind.answers_only,
            subjects=subjects,
            example=example,
            cause=cause.text,
            because=self.has.causes.allowing(names[0], action, example),
        )
