"""Groups the services that are the same but for their own values.

Exchanging two tokens changes nothing in a policy that names neither, provided that each set of declared values has
both or neither. So what holds for one service of a group holds, renamed, for each of the others.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from provision.compiler.directory import notice
from provision.compiler.storage import Storage
from provision.plan import names
from provision.policy import Grants
from provision.policy.model import OWNER, Dapr, Service, Template, placeholders
from provision.subjects import Pattern, token_kinds

# A value that is also a word of the layout, or the filler in an example subject, cannot be renamed freely.
_LAYOUT_WORDS = {
    *re.findall(r"\w+", notice("", "")),
    *re.findall(r"\w+", "JS API ACK SYS CONSUMER INFO STREAM NAMES DIRECT GET stream directory x x1 x2 x3"),
    names.NOTICE,
}


def value_kinds(grants: Grants, storage: Storage) -> dict[str, Hashable]:
    """Values that the policy's patterns do not tell apart are of one kind."""
    return token_kinds(token for pattern in _patterns(grants, storage) for token in pattern)


def group_services(grants: Grants, storage: Storage, kinds: Mapping[str, Hashable]) -> list[list[Service]]:
    policy = grants.policy
    named = _named_services(grants, storage)
    literals = {value for name in named for value in policy.services[name].values.values()}
    literals |= _LAYOUT_WORDS | policy.streams.keys()
    for dapr in {service.dapr for service in policy.services.values() if service.dapr}:
        literals.update(token for each in dapr.subscriptions for token in (*each.topic, *(each.dead_letter or ())))
    kinds = {**kinds, **{literal: literal for literal in literals}}

    groups: dict[object, list[Service]] = {}
    alike: dict[Dapr | None, object] = {None: None}
    for name in sorted(policy.services):
        service = policy.services[name]
        if service.dapr and service.dapr not in alike:
            alike[service.dapr] = frozenset(Counter(service.dapr.subscriptions).items())
        keys = sorted(service.values)
        own = [service.values[key] for key in keys]
        shape = tuple([(kinds.get(value), own.index(value)) for value in own])
        groups.setdefault((frozenset(service.roles), alike[service.dapr], *keys, shape), []).append(service)
    return list(groups.values())


def _patterns(grants: Grants, storage: Storage) -> Iterator[Pattern]:
    """All that a service's account or its own proofs can depend on. A `{name}` that means its own value stays."""
    policy = grants.policy
    expanded: set[Template] = set()
    for channel in policy.channels.values():
        yield from channel.subjects
        for_all = any(name != OWNER for members in channel.parts.values() for name in members)
        expanded.update(channel.excepted, channel.subjects if for_all else ())
    for template in expanded:
        yield from grants.instances.patterns(template)
    for subjects in (*storage.declared.values(), *storage.holds.values()):
        yield from (pattern for term in subjects.terms for pattern in (term.pattern, *term.holes))
    for rule in policy.rules.values():
        yield from (template for each in (*rule.never.values(), *rule.only.values()) for template in each)


def _named_services(grants: Grants, storage: Storage) -> set[str]:
    """Those that the policy singles out, and those that other services' accounts will refer to."""
    policy = grants.policy
    named = {name for rule in policy.rules.values() for name in (*rule.who, *rule.everyone_but)}
    named.update(name for gateway, callers in grants.callers.items() for name in (gateway, *callers))
    named.update(name for name, service in policy.services.items() if service.dapr and service.dapr.runtime_topics)
    linked: set[str] = set()
    owner_keys: set[tuple[str, ...]] = set()
    for channel in policy.channels.values():
        named.update(name for members in channel.parts.values() for name in members)
        if not grants.instances.subjects(channel.subjects) <= storage.everything:
            members = {name for part in ("publishers", "requesters", "responders") for name in channel.parts[part]}
            linked |= members - {OWNER}
            owner_keys.update(map(placeholders, channel.subjects) if OWNER in members else ())
    named.update(service for name in linked for service in grants.named(name))
    for keys in map(set, owner_keys):
        named.update(name for name, service in policy.services.items() if service.values.keys() >= keys)
    return named & policy.services.keys()
