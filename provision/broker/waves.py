"""The order in which services' accounts are pushed, so that whoever loses access does so before another gains it."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec.structs import replace

from provision.credentials import AccountSpec
from provision.credentials.jwt import Claims
from provision.plan import Permission, names
from provision.subjects import NOTHING, SubjectSet, Term, parse, spell


def waves(specs: Iterable[AccountSpec], live: Mapping[str, Claims]) -> list[list[AccountSpec]]:
    """Those that only lose, those that lose and gain, and those that only gain. An account changes in one push.

    Only where two services trade the right to publish is a second push needed: the first withholds the gain.
    """
    losers, gainers, mixed = [], [], []
    for spec in specs:
        (old_publish, old_subscribe), publish = _held(live[spec.name]), _admitted(spec.publish)
        subscribe = _admitted(spec.subscribe)
        if old_publish <= publish and old_subscribe <= subscribe:
            gainers.append(spec)
        elif publish <= old_publish and subscribe <= old_subscribe:
            losers.append(spec)
        else:
            mixed.append((spec, (old_publish - publish).unreserved(), publish - old_publish))
    given_up = SubjectSet.union(lost for _, lost, _ in mixed)
    middle = []
    for spec, _, gained in mixed:
        contested = gained & given_up
        middle.append(_withholding(spec, contested) if contested else spec)
        gainers += [spec] * bool(contested)
    # Exporters go before those that may import from them.
    return [
        losers,
        middle,
        [spec for spec in gainers if spec.exports],
        [spec for spec in gainers if not spec.exports],
    ]


def _held(claims: Claims) -> tuple[SubjectSet, SubjectSet]:
    scopes = [each for each in claims.get("nats", {}).get("signing_keys", ()) if isinstance(each, dict)]
    if not scopes:
        return NOTHING, NOTHING
    publish, subscribe = (
        _admitted(Permission(tuple(rule.get("allow", ())), tuple(rule.get("deny", ()))))
        for rule in (scopes[0].get("template", {}).get(side, {}) for side in ("pub", "sub"))
    )
    return publish, subscribe


@lru_cache(maxsize=1024)
def _admitted(permission: Permission | None) -> SubjectSet:
    """Under the names that clients use, since lanes are numbered afresh by each policy."""
    if not permission:
        return NOTHING
    terms = SubjectSet.of(*permission.allow or ">") - SubjectSet.of(*permission.deny)
    renamed = ([parse(names.as_published(spell(each))) for each in (term.pattern, *term.holes)] for term in terms.terms)
    return SubjectSet([Term.of(pattern, holes) for pattern, *holes in renamed])


def _withholding(spec: AccountSpec, subjects: SubjectSet) -> AccountSpec:
    publish = spec.publish or Permission()
    lanes = sorted({allowed.removesuffix(names.as_published(allowed)) for allowed in publish.allow})
    denied = [lane + spell(term.pattern) for lane in lanes for term in subjects.terms]
    return replace(spec, publish=Permission(publish.allow, (*publish.deny, *denied)))
