"""Services that differ only in their own names are compiled and proved once, and spelt out on demand."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace

from provision.plan.names import consumer_name
from provision.plan.records import Account, Consumer, Service
from provision.subjects import SubjectSet, Term

_UNNAMED_FIELDS = frozenset({"kind", "role", "roles", "route", "alias", "group", "values"})
_SEPARATOR = re.compile(r'([."])')  # A notice is JSON, where a quote ends a token as a dot does.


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
        return bool(self.twins) and not all(map(self.own_values.isdisjoint, (term.pattern, *term.holes)))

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
    """Finds once which parts of the model hold its own values, and rebuilds only those for each twin."""

    def __init__(self, cohort: Cohort) -> None:
        self.cohort = cohort
        service = cohort.model.service
        self.aliases = [each.alias for each in service.sidecar.subscriptions] if service.sidecar else []
        self.own = {value for _, value in service.values} | {consumer_name(service.name, a) for a in self.aliases}
        self.places = {token: f"{{{number}}}" for number, token in enumerate(self.own)}
        self.recipe = self._recipe(tuple(cohort.model))

    def member(self, name: str) -> Member:
        model = self.cohort.model.service
        names = self.cohort.renaming(name)
        names |= {consumer_name(model.name, alias): consumer_name(name, alias) for alias in self.aliases}
        service, accounts, consumers = self.recipe({token: names.get(token, token) for token in self.places})
        values = tuple((key, names.get(value, value)) for key, value in model.values)
        return Member(replace(service, values=values), accounts, consumers)

    def _recipe(self, part: Any) -> Any:
        """A function from a renaming to the renamed part, or None if the part is the same for every twin."""
        if isinstance(part, str):
            return self._text_recipe(part)
        if isinstance(part, SubjectSet):
            used = any(not self.own.isdisjoint(p) for term in part.terms for p in (term.pattern, *term.holes))
            return part.renamed if used else None
        if isinstance(part, Struct):
            fields, build = astuple(part), part.__struct_fields__
            steps = [(f, self._recipe(v)) for f, v in zip(build, fields, strict=True) if f not in _UNNAMED_FIELDS]
            changed = [(field, step) for field, step in steps if step]
            return (lambda names: replace(part, **{field: step(names) for field, step in changed})) if changed else None
        if isinstance(part, tuple):
            items = [(item, self._recipe(item)) for item in part]
            if any(step for _, step in items):
                return lambda names: tuple([step(names) if step else item for item, step in items])
        return None

    def _text_recipe(self, text: str) -> Any:
        pieces = _SEPARATOR.split(text)
        if self.own.isdisjoint(pieces):
            return None
        fill = "".join(self.places.get(each) or each.replace("{", "{{").replace("}", "}}") for each in pieces).format
        return lambda names: fill(*names.values())
