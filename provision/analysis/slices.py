"""Cuts a service's account into slices that share no subject, so that each is followed once for all who have it.

A message meets only the permissions, mappings and imports that match it, and a mapping of ours changes no more than a
prefix. The cut is made on the Plan, and takes nothing from the compiler on trust: whatever is not of a known form is
taken to match every subject, and so keeps the account in one piece.
"""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

from msgspec.structs import replace

from provision.analysis.bus import Bus
from provision.plan import Account, Import, Permission, Plan, Service, names
from provision.subjects import Pattern, SubjectSet, admitted, as_target, clusters, parse, renamed, token_kinds, widen

_ANY: Pattern = (">",)
_NONE = Permission((), (">",))
_PREFIXES = {parse(prefix)[0] for prefix in (names.LANE, names.CHECKPOINT, names.SINK, names.ASKED)}
_STREAM_SIDE = {"service": (f"{names.DOOR}.", "$JS.ACK."), "stream": (f"{names.COPY}.",)}
# The fields of a slice. `_IMPORTED` is another account's import from this one.
_ALLOW_PUBLISH, _DENY_PUBLISH, _ALLOW_SUBSCRIBE, _DENY_SUBSCRIBE = range(4)
_MAY_PUBLISH, _MAY_SUBSCRIBE, _IMPORT, _MAPPING, _IMPORTED = range(4, 9)
_Item = tuple[int, Any]
Slice = tuple[_Item, ...]


class Slicer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._streams = {account.name: account for account in plan.shared if account.role == "stream"}
        self._values = {value for cohort in plan.cohorts for _, value in cohort.model.service.values}
        self._places = [lru_cache(1 << 14)(partial(self._place, field)) for field in range(_IMPORTED + 1)]

    def _place(self, field: int, thing: Any) -> tuple[Pattern, _Item, bool]:
        extent = _extent_of(field, thing)
        return extent, (field, thing), not self._values.isdisjoint(extent)

    def slices(self, service: Service, bus: Bus) -> Iterator[Slice] | None:
        """None unless the account is as our services' are: with one user, no JetStream and no open permission."""
        account, sides = bus.account, (service.publish, service.subscribe)
        if account.role != "service" or len(bus.users) > 1 or account.has_jetstream or bus.consumers:
            return None
        if account.on_one_server or service.unheard or any(not side.allow and side != _NONE for side in sides):
            return None
        return self._cut(service, bus)

    def _cut(self, service: Service, bus: Bus) -> Iterator[Slice]:
        # With a `*` for its own values, a service has much the same extents as the others.
        wildcards = {value: "*" for _, value in service.values}
        items: dict[Pattern, list[_Item]] = {}
        for place, column in zip(self._places, _columns(service, bus), strict=True):
            for extent, item, has_a_value in map(place, column):
                if has_a_value:
                    extent = renamed(extent, wildcards)
                if extent in items:
                    items[extent].append(item)
                else:
                    items[extent] = [item]
        for group in clusters(items):
            held = items[group[0]] if len(group) == 1 else [item for each in group for item in items[each]]
            if service.sidecar and len(group) > 1 and (deliveries := [item for item in held if _is_delivery(item)]):
                # An import is read whatever the others are, and these are for one service only.
                yield (*(item for item in held if item[0] in (_ALLOW_SUBSCRIBE, _DENY_SUBSCRIBE)), *deliveries)
                held = [item for item in held if not _is_delivery(item)]
            yield tuple(held)

    def form(self, part: Slice) -> Hashable:
        """Equal for slices that differ only in tokens that no stream tells apart, and so are exact alike.

        None if the slice leads anywhere but to the streams' doors, acks and copies, since other accounts may name them.
        """
        tokens: list[Any] = []
        for field, thing in part:
            if field == _IMPORTED:
                return None
            if field == _IMPORT:
                if thing.account not in self._streams or not thing.subject.startswith(_STREAM_SIDE[thing.kind]):
                    return None
                tokens += (field, (thing.kind, thing.account), *thing.subject.split("."), None, *thing.local.split("."))
            elif field == _MAPPING:
                tokens += (field, *thing.source.split("."), None, *thing.target.split("."))
            elif field < _MAY_PUBLISH:
                tokens += (field, *thing.split("."))
            else:
                tokens += (field, *thing.pattern, *(token for hole in thing.holes for token in (None, *hole)))
        distinct, kinds = dict.fromkeys(tokens), self._kinds
        sets = [token for token in distinct if type(token) is frozenset]
        unknowns = {
            token: (number, kinds.get(token), token[0] == "_", *[token in values for values in sets])
            for number, token in enumerate(distinct)
            if type(token) is str and token[:1] not in "*>$"
        }
        return tuple(map(unknowns.get, tokens, tokens))

    @cached_property
    def _kinds(self) -> dict[str, Hashable]:
        """How the streams' accounts tell tokens apart."""
        models, pushed = [cohort.model for cohort in self._plan.cohorts], f"{names.DELIVER}."
        patterns = [names.DOOR, names.COPY, names.DELIVER]
        # Only a fault makes these: a consumer that delivers elsewhere, and a reader of anything else in those accounts.
        patterns += [c.deliver for model in models for c in model.consumers if not c.deliver.startswith(pushed)]
        usual = pushed, *_STREAM_SIDE["stream"]
        accounts = *self._plan.shared, *(account for model in models for account in model.accounts)
        strange = (i for a in accounts for i in a.imports if i.kind == "stream" and not i.subject.startswith(usual))
        patterns += [claim.subject for claim in strange if claim.account in self._streams]
        sets = []
        for account in self._streams.values():
            renamings = [*account.mappings, *(m for s in account.streams for m in (s.transform, s.republish) if m)]
            patterns += [text for each in renamings for text in (each.source, each.target)]
            patterns += [text for each in account.imports for text in (each.subject, each.local)]
            patterns += [text for stream in account.streams for text in stream.listens]
            sets += [subjects for stream in account.streams for subjects in (stream.subjects, stream.holds)]
        terms = SubjectSet.union([*sets, SubjectSet.of(*patterns)]).terms
        return token_kinds(token for term in terms for token in term.tokens)


def alone(service: Service, part: Slice) -> tuple[Service, Bus]:
    """The service and its account, with nothing but this slice."""
    held: list[list[Any]] = [[] for _ in range(_IMPORTED + 1)]
    for field, thing in part:
        held[field].append(thing)
    publish, subscribe = (
        Permission(tuple(held[allow]), tuple(held[deny])) if held[allow] else _NONE
        for allow, deny in ((_ALLOW_PUBLISH, _DENY_PUBLISH), (_ALLOW_SUBSCRIBE, _DENY_SUBSCRIBE))
    )
    granted = SubjectSet(held[_MAY_PUBLISH]), SubjectSet(held[_MAY_SUBSCRIBE])
    user = replace(service, publish=publish, subscribe=subscribe, may_publish=granted[0], may_subscribe=granted[1])
    # It has no name, so that whatever leaves it counts as being in another account, as for all who have the slice.
    bus = Bus(Account(name="", role="service", imports=(*held[_IMPORT],), mappings=(*held[_MAPPING],)))
    bus.users.append(user)
    for name, kind, *rest in held[_IMPORTED]:
        bus.add_importer(name, Import(kind, user.account, *rest))
    return user, bus


def _columns(service: Service, bus: Bus) -> tuple[Iterable[Any], ...]:
    """In the order of the fields. The denial that goes with an empty allow list is left out."""
    publish, subscribe = service.publish, service.subscribe
    return (
        *(publish.allow, publish.allow and publish.deny, subscribe.allow, subscribe.allow and subscribe.deny),
        *(service.may_publish.terms, service.may_subscribe.terms, bus.account.imports, bus.account.mappings),
        [(importer, claim.kind, claim.subject, claim.local) for importer, claim in bus.imported_by()],
    )


def _is_delivery(item: _Item) -> bool:
    field, thing = item
    return field == _IMPORT and thing.kind == "stream" and thing.local.startswith(names.DELIVER)


def _extent_of(field: int, thing: Any) -> Pattern:
    if field == _IMPORT:
        return _extent(thing.local)
    if field == _MAPPING:
        return source if (source := _extent(thing.source)) == _extent(thing.target) else _ANY
    if field in (_MAY_PUBLISH, _MAY_SUBSCRIBE):
        return widen(thing.pattern)
    if field == _IMPORTED:
        return _extent(thing[2])
    return admitted(_extent(thing)) if field == _ALLOW_SUBSCRIBE else _extent(thing)


def _extent(text: str) -> Pattern:
    """The subjects that it can concern, under the names that clients use."""
    pattern = tuple(text.split("."))
    if "$" in text and as_target(text) != pattern:
        return _ANY
    if len(pattern) < 2 or ((head := pattern[0]) != "*" and head not in _PREFIXES):
        return pattern
    if head != "*" and pattern[1].startswith("_") and len(pattern) > 2:
        return pattern[2:]
    return _ANY if pattern[1].startswith(("_", "*", ">")) else pattern
