"""Finds the roles that only changed their name."""

from collections.abc import Callable, Hashable

from provision.diff.pairs import Side
from provision.policy import Policy, Rule


def role_names(one: Side, other: Side) -> dict[str, str]:
    """For each role of one policy that lives on in the other, its name there."""
    common = one.services.keys() & other.services.keys()
    holders = {
        side: {role: frozenset(common.intersection(names)) for role, names in side.grants.holders.items()}
        for side in (one, other)
    }
    uses = {side: _uses(side.policy) for side in (one, other)}
    # The surest likeness goes first. Two roles may even have exchanged their names.
    likenesses: list[Callable[[Side, str], Hashable]] = [
        lambda side, role: (role, holders[side][role], uses[side][role]),
        lambda side, role: (holders[side][role], uses[side][role]),
        lambda side, role: role,
        lambda side, role: holders[side][role],
        lambda side, role: uses[side][role],
    ]
    names: dict[str, str] = {}
    for likeness in likenesses:
        free: dict[Hashable, list[str]] = {}
        for role in sorted(other.policy.roles.keys() - names.values(), reverse=True):
            free.setdefault(likeness(other, role), []).append(role)
        for role in sorted(one.policy.roles.keys() - names.keys()):
            if (key := likeness(one, role)) and free.get(key):
                names[role] = free[key].pop()
    return names


def _uses(policy: Policy) -> dict[str, frozenset[Hashable]]:
    """Where each role is named, in terms that renaming a channel or a rule does not change."""
    uses: dict[str, set[Hashable]] = {role: set() for role in policy.roles}
    lists: list[tuple[Hashable, tuple[str, ...]]] = [
        ((part, *sorted(c.subjects)), names) for c in policy.channels.values() for part, names in c.parts.items()
    ]
    for rule in policy.rules.values():
        lists += [((key, *limits(rule)), getattr(rule, key)) for key in ("who", "everyone_but")]
    for use, names in lists:
        for role in uses.keys() & names:
            uses[role].add(use)
    return {role: frozenset(each) for role, each in uses.items()}


def limits(rule: Rule) -> tuple[Hashable, ...]:
    """Its kind, `never` and `only`, in no order."""
    return rule.kind, *(frozenset((a, frozenset(each)) for a, each in part.items()) for part in (rule.never, rule.only))
