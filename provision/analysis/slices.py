"""Cuts a service's account into slices that share no subject, so that each is followed once for all who have it.

A message meets only the permissions, mappings and imports that match it, and a mapping of ours changes no more than a
prefix. The cut is made on the Plan, and takes nothing from the compiler on trust: whatever is not of a known form is
taken to match every subject, and so keeps the account in one piece.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from provision.analysis.bus import Bus, Link
from provision.plan import Account, Import, Permission, Plan, Service, names
from provision.subjects import Pattern, SubjectSet, admitted, as_target, clusters, parse, respell, token_kinds, widen

_ANY: Pattern = (">",)
_NONE = Permission((), (">",))
_PREFIXES = {parse(prefix)[0] for prefix in (names.LANE, names.CHECKPOINT, names.SINK, names.ASKED)}
_STREAM_SIDE = {"service": f"{names.DOOR}.", "stream": f"{names.COPY}."}
# What a slice can hold. `imported` is another account's import from this one.
_ALLOW_PUBLISH, _DENY_PUBLISH, _ALLOW_SUBSCRIBE, _DENY_SUBSCRIBE = range(4)
_MAY_PUBLISH, _MAY_SUBSCRIBE, _IMPORT, _MAPPING, _IMPORTED = range(4, 9)
_Items = tuple[tuple[int, Any], ...]


class Slice(NamedTuple):
    """Slices with one key reach the same subjects, but for the names of their services' own values."""

    key: Hashable
    items: _Items

    def alone(self, service: Service) -> tuple[Service, Bus]:
        """The service and its account, with nothing but this slice."""
        held: list[list[Any]] = [[] for _ in range(_IMPORTED + 1)]
        for field, item in self.items:
            held[field].append(item)
        publish, subscribe = (
            Permission(tuple(held[allow]), tuple(held[deny])) if held[allow] else _NONE
            for allow, deny in ((_ALLOW_PUBLISH, _DENY_PUBLISH), (_ALLOW_SUBSCRIBE, _DENY_SUBSCRIBE))
        )
        granted = SubjectSet(held[_MAY_PUBLISH]), SubjectSet(held[_MAY_SUBSCRIBE])
        user = replace(service, publish=publish, subscribe=subscribe, may_publish=granted[0], may_subscribe=granted[1])
        # It has no name, so that whatever leaves it counts as being in another account, as for all who have the slice.
        account = Account(name="", role="service", imports=(*held[_IMPORT],), mappings=(*held[_MAPPING],))
        bus = Bus(account)
        bus.users.append(user)
        bus.imported_by += [Link(name, Import(kind, user.account, *rest)) for name, kind, *rest in held[_IMPORTED]]
        return user, bus


@lru_cache(maxsize=1 << 15)
def _extent(text: str) -> Pattern:
    """The subjects that it can concern, under the names that clients use."""
    head, second, *_ = *(pattern := tuple(text.split("."))), ""
    if "$" in text and as_target(text) != pattern:
        return _ANY
    if head in _PREFIXES and second.startswith("_") and len(pattern) > 2:
        return pattern[2:]
    may_have_a_prefix = (head in _PREFIXES or head == "*") and (second in ("*", ">") or second.startswith("_"))
    return _ANY if may_have_a_prefix else pattern


@lru_cache(maxsize=1 << 14)
def _heard_extent(text: str) -> Pattern:
    return admitted(_extent(text))


_granted_extent = lru_cache(maxsize=1 << 14)(widen)


class Slicer:
    def __init__(self, plan: Plan) -> None:
        self._streams = {account.name: account for account in plan.shared if account.role == "stream"}
        self._plan = plan

    @cached_property
    def _kinds(self) -> dict[str, Hashable]:
        """How the streams' accounts tell values apart."""
        patterns = [consumer.deliver for cohort in self._plan.cohorts for consumer in cohort.model.consumers]
        patterns = [text for text in patterns if not text.startswith(names.DELIVER)]
        sets = []
        for account in self._streams.values():
            renamings = [*account.mappings, *(m for s in account.streams for m in (s.transform, s.republish) if m)]
            patterns += [text for each in renamings for text in (each.source, each.target)]
            patterns += [text for each in account.imports for text in (each.subject, each.local)]
            patterns += [text for stream in account.streams for text in stream.listens]
            sets += [subjects for stream in account.streams for subjects in (stream.subjects, stream.holds)]
        terms = SubjectSet.union([*sets, SubjectSet.of(*patterns)]).terms
        return token_kinds(token for term in terms for token in term.tokens)

    def slices(self, service: Service, bus: Bus) -> Iterator[Slice] | None:
        """None unless it is a service's account as ours are: with one user, no JetStream and no open permission."""
        account, sides = bus.account, (service.publish, service.subscribe)
        if account.role != "service" or len(bus.users) > 1 or account.has_jetstream or bus.consumers:
            return None
        if account.on_one_server or any(not side.allow and side != _NONE for side in sides):
            return None
        return self._cut(service, self._items(service, bus))

    def _items(self, service: Service, bus: Bus) -> dict[Pattern, list[tuple[int, Any]]]:
        items: dict[Pattern, list[tuple[int, Any]]] = {}
        at = items.setdefault
        for field, side, extent in (
            (_ALLOW_PUBLISH, service.publish, _extent),
            (_ALLOW_SUBSCRIBE, service.subscribe, _heard_extent),
        ):
            for text in side.allow:
                at(extent(text), []).append((field, text))
            for text in side.deny if side.allow else ():
                at(_extent(text), []).append((field + 1, text))
        for field, subjects in (_MAY_PUBLISH, service.may_publish), (_MAY_SUBSCRIBE, service.may_subscribe):
            for term in subjects.terms:
                at(_granted_extent(term.pattern), []).append((field, term))
        for claim in bus.account.imports:
            at(_extent(claim.local), []).append((_IMPORT, claim))
        for mapping in bus.account.mappings:
            source = _extent(mapping.source)
            at(source if source == _extent(mapping.target) else _ANY, []).append((_MAPPING, mapping))
        for importer, claim in bus.imported_by:
            at(_extent(claim.subject), []).append((_IMPORTED, (importer, claim.kind, claim.subject, claim.local)))
        return items

    def _cut(self, service: Service, items: dict[Pattern, list[tuple[int, Any]]]) -> Iterator[Slice]:
        placeholders = {value: f"{{{key}}}" for key, value in service.values}
        own = placeholders.keys()
        for group in clusters(items):
            if len(group) == 1:
                held, personal = tuple(items[group[0]]), not own.isdisjoint(group[0])
            else:
                held = tuple([item for pattern in group for item in items[pattern]])
                personal = not all(map(own.isdisjoint, group))
            yield Slice((personal and self._impersonal(held, placeholders)) or held, held)

    def _impersonal(self, items: _Items, placeholders: dict[str, str]) -> Hashable:
        """None if the slice leads anywhere but to streams' doors and copies: another account may name the values."""
        key: list[Hashable] = [*map(self._kinds.get, placeholders), *placeholders.values()]
        for field, item in items:
            if field == _IMPORT:
                if item.account not in self._streams or not item.subject.startswith(_STREAM_SIDE[item.kind]):
                    return None
                item = item.kind, item.account, respell(item.subject, placeholders), respell(item.local, placeholders)
            elif field == _MAPPING:
                item = respell(item.source, placeholders), respell(item.target, placeholders)
            elif field == _IMPORTED:
                return None
            elif isinstance(item, str):
                item = respell(item, placeholders)
            else:
                key += [value in token for token in item.tokens if not isinstance(token, str) for value in placeholders]
                item = item.renamed(placeholders)
            key.append((field, item))
        return tuple(key)
