"""Services that differ only in their own names are compiled and proved once, and spelt out on demand."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from provision.plan.names import consumer_name
from provision.plan.records import Account, Consumer, Service
from provision.subjects import SubjectSet, Term

_UNNAMED_FIELDS = frozenset({"kind", "role", "roles", "route", "alias", "group", "values"})


class Member(NamedTuple):
    """A service with the accounts and consumers that exist for it alone."""

    service: Service
    accounts: tuple[Account, ...] = ()
    consumers: tuple[Consumer, ...] = ()


class Cohort(Struct, frozen=True, dict=True):
    """`model` is the first member. `twins` gives each other member's values, in the order of the model's."""

    model: Member
    twins: dict[str, tuple[str, ...]] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return (self.model.service.name, *self.twins)

    @cached_property
    def own_values(self) -> frozenset[str]:
        return frozenset(value for _, value in self.model.service.values)

    def varies(self, term: Term) -> bool:
        """Whether the twins have other terms in place of this one of the model's."""
        return bool(self.twins) and not self.own_values.isdisjoint(term.tokens)

    def renaming(self, name: str) -> dict[str, str]:
        """The tokens of the model that another member has its own values for."""
        values = self.twins.get(name, ())
        return {old: new for (_, old), new in zip(self.model.service.values, values, strict=False) if old != new}

    def members(self) -> Iterator[Member]:
        yield self.model
        if self.twins:
            speller = _Speller(self)
            yield from (speller.member(name) for name in self.twins)

    def member(self, name: str) -> Member:
        return _Speller(self).member(name) if name in self.twins else self.model


class _Speller:
    """Finds once which parts of the model hold its own values, and rebuilds only those for each twin.

    A twin is built in a list of slots, which starts with its own tokens. Each step fills one slot from earlier ones.
    """

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        service = cohort.model.service
        self.aliases = [each.alias for each in service.sidecar.subscriptions] if service.sidecar else []
        self.own = {value for _, value in service.values} | {consumer_name(service.name, a) for a in self.aliases}
        # A notice is JSON, where a quote ends a token as a dot does.
        self.split = re.compile(rf'(?<![^."])({"|".join(map(re.escape, self.own))})(?![^."])').split
        self.slots: list[Any] = [*self.own]
        self.texts: dict[str, int | None] = {token: slot for slot, token in enumerate(self.slots)}
        self.steps: list[tuple[int, Callable[[Any], Any], Callable[[list[Any]], Any]]] = []
        self.names = self._constant(None)
        self._slot(tuple(cohort.model))

    def member(self, name: str) -> Member:
        model = self.cohort.model.service
        names = self.cohort.renaming(name)
        names |= {consumer_name(model.name, alias): consumer_name(name, alias) for alias in self.aliases}
        slots = self.slots.copy()
        slots[: self.names + 1] = *(names.get(token, token) for token in self.own), names
        for slot, build, inputs in self.steps:
            slots[slot] = build(inputs(slots))
        service, accounts, consumers = slots[-1]
        values = tuple((key, names.get(value, value)) for key, value in model.values)
        return Member(replace(service, values=values), accounts, consumers)

    def _slot(self, part: Any) -> int | None:
        """Where the renamed part will be, or None if the part is the same for every twin."""
        if isinstance(part, str):
            if part not in self.texts:
                pieces = self.split(part)
                self.texts[part] = self._step("".join, pieces, list(map(self.texts.get, pieces)))
            return self.texts[part]
        if isinstance(part, SubjectSet):
            used = any(not self.own.isdisjoint(term.tokens) for term in part.terms)
            return self._step(lambda names: part.renamed(*names), [None], [self.names]) if used else None
        if isinstance(part, Struct):
            return self._record(part)
        if isinstance(part, tuple):
            return self._step(tuple, part, [self._slot(item) for item in part])
        return None

    def _record(self, part: Struct) -> int | None:
        kind, fields = type(part), asdict(part)
        slots = [None if field in _UNNAMED_FIELDS else self._slot(value) for field, value in fields.items()]
        if len(kind.__match_args__) == len(fields):  # None is keyword-only, and this is several times faster.
            return self._step(lambda values: kind(*values), fields.values(), slots)
        return self._step(lambda values: kind(**dict(zip(fields, values, strict=False))), fields.values(), slots)

    def _step(self, build: Callable[[Any], Any], parts: Iterable[Any], slots: list[int | None]) -> int | None:
        """`build` gets the parts, with each that has a slot taken from there."""
        if all(slot is None for slot in slots):
            return None
        inputs = [self._constant(part) if slot is None else slot for part, slot in zip(parts, slots, strict=True)]
        take = itemgetter(*inputs) if inputs[1:] else itemgetter(slice(inputs[0], inputs[0] + 1))
        self.steps.append((result := self._constant(None), build, take))
        return result

    def _constant(self, value: Any) -> int:
        self.slots.append(value)
        return len(self.slots) - 1
