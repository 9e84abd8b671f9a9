"""What a `{name}` stands for when it means every declared instance."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from provision.policy.model import Template, placeholders
from provision.subjects import Pattern, SubjectSet, Token


class Instances:
    def __init__(self, declared: Iterable[Mapping[str, str]]) -> None:
        self._declared = list(declared)
        self._rows: dict[tuple[str, ...], list[tuple[Token, ...]]] = {}

    def subjects(self, templates: Iterable[Template]) -> SubjectSet:
        return SubjectSet.of(*(pattern for template in templates for pattern in self.patterns(template)))

    def patterns(self, template: Template) -> list[Pattern]:
        keys = placeholders(template)
        if not keys:
            return [template]
        slots = [keys.index(token[1:-1]) if token[0] == "{" else None for token in template]
        used = [slot for slot in slots if slot is not None]
        # A set cannot say that two of its places hold the same value.
        rows = self._grouped(keys) if len(used) == len(keys) else sorted(self._distinct(keys))
        return [
            tuple(t if slot is None else row[slot] for t, slot in zip(template, slots, strict=True)) for row in rows
        ]

    def _distinct(self, keys: tuple[str, ...]) -> set[tuple[str, ...]]:
        wanted = set(keys)
        return {tuple([values[key] for key in keys]) for values in self._declared if values.keys() >= wanted}

    def _grouped(self, keys: tuple[str, ...]) -> list[tuple[Token, ...]]:
        """The declared combinations of values, with rows that differ in one place only folded into a set."""
        if keys not in self._rows:
            rows: list[tuple[Token, ...]] = [*sorted(self._distinct(keys))]
            for slot in reversed(range(len(keys))):
                groups: dict[tuple[Token, ...], list[str]] = {}
                for row in rows:
                    groups.setdefault(row[:slot] + row[slot + 1 :], []).append(str(row[slot]))
                rows = [(*rest[:slot], self._token(values), *rest[slot:]) for rest, values in groups.items()]
            self._rows[keys] = rows
        return self._rows[keys]

    def _token(self, values: list[str]) -> Token:
        return values[0] if len(values) == 1 else _interned(frozenset(values))


@lru_cache(maxsize=1 << 12)
def _interned(values: frozenset[str]) -> frozenset[str]:
    """Equal sets are one object, in the two policies of a diff too, and so compare at once."""
    return values
