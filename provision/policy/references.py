"""Checks that the names of a policy refer to something, and that no two of them clash."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from provision.diagnostics import Diagnostic, nearest
from provision.policy.document import Place
from provision.policy.model import EVERYONE, OWNER, Channel, Policy, Rule, Service, Stream, placeholders

# Looking for the nearest spelling costs time for every declared name.
_MOST_SUGGESTED_FROM = 500
_DECLARE_IT = "declare it under `roles` or `services`"


def check_policy(policy: Policy, used_values: Mapping[str, Place]) -> Iterator[Diagnostic]:
    names = policy.roles.keys() | policy.services.keys()
    for channel in policy.channels.values():
        yield from _check_channel(channel, names)
    yield from check_rules(policy.rules.values(), names, _DECLARE_IT)
    yield from check_values(used_values, {key for service in policy.services.values() for key in service.values})
    for service in policy.services.values():
        for role in service.roles:
            if role not in policy.roles:
                place = service.place / "roles" / service.roles.index(role)
                yield place.fault(f"role {role!r} is not declared", _fix(role, policy.roles, "add it under `roles`"))
        if service.acts_for:
            yield from _check_names(service.acts_for, service.place / "acts_for", names, _DECLARE_IT, (EVERYONE,))
    for example in policy.tests:
        if example.service not in policy.services:
            at = Place(example.place.document, example.place.path[:2]).key_span
            fix = _fix(example.service, policy.services, "add it under `services`")
            yield Diagnostic(at, f"service {example.service!r} is not declared", fix)
    yield from _check_clashes(policy)


def check_rules(rules: Iterable[Rule], names: Collection[str], otherwise: str) -> Iterator[Diagnostic]:
    for rule in rules:
        yield from _check_names(rule.who, rule.place / "who", names, otherwise, (EVERYONE,))
        yield from _check_names(rule.everyone_but, rule.place / "everyone_but", names, otherwise, ())


def check_values(used: Mapping[str, Place], declared: Collection[str]) -> Iterator[Diagnostic]:
    for key, place in used.items():
        if key != "service" and key not in declared:
            fix = _fix(key, {"service", *declared}, "add it to the `vars` of a service")
            yield place.fault(f"no service has a value for {{{key}}}", fix)


def _check_channel(channel: Channel, names: Collection[str]) -> Iterator[Diagnostic]:
    for part, members in channel.parts.items():
        yield from _check_names(members, channel.place / part, names, _DECLARE_IT, (EVERYONE, OWNER))
        if OWNER in members and not all(map(placeholders, channel.subjects)):
            cause = "`owner` is the service that a `{name}` stands for, and a subject of this channel has none"
            fix = "move that subject to a channel of its own, or name a role"
            yield (channel.place / part / members.index(OWNER)).fault(cause, fix)


def _check_names(
    written: tuple[str, ...], place: Place, names: Collection[str], otherwise: str, words: tuple[str, ...]
) -> Iterator[Diagnostic]:
    for number, name in enumerate(written):
        if name in (EVERYONE, OWNER) and name not in words:
            yield (place / number).fault(f"`{name}` cannot stand here", "name roles or services")
        elif name not in names and name not in words:
            fix = "write several names as a list: [a, b]" if "," in name else _fix(name, names, otherwise, words)
            yield (place / number).fault(f"{name!r} is not declared as a role or a service", fix)


def _fix(name: str, known: Collection[str], otherwise: str, words: tuple[str, ...] = ()) -> str:
    return nearest(name, [*known, *words], otherwise) if len(known) <= _MOST_SUGGESTED_FROM else otherwise


def _check_clashes(policy: Policy) -> Iterator[Diagnostic]:
    for word in (EVERYONE, OWNER):
        if entry := policy.roles.get(word) or policy.services.get(word):
            yield Diagnostic(entry.place.key_span, f"`{word}` is a word of the policy language", "choose another name")
    for name, role in policy.roles.items():
        if (service := policy.services.get(name)) and name not in service.roles:
            cause = f"{name!r} is also a role ({role.place.key_span}), which this service does not hold"
            yield Diagnostic(service.place.key_span, cause, "rename one of the two, or give the service that role")
    sections: tuple[Mapping[str, Service | Stream], ...] = (policy.services, policy.streams)
    for section in sections:
        folded: dict[str, str] = {}
        for name, item in section.items():
            if (first := folded.setdefault(name.lower(), name)) != name:
                cause = f"{name!r} and {first!r} ({section[first].place.key_span}) would share files on some systems"
                yield Diagnostic(item.place.key_span, cause, "make the names differ by more than letter case")
