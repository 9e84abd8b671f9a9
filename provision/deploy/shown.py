"""The children's inputs that people read in a preview. They are maps, since Pulumi compares lists by position."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

import msgspec

from provision.broker import Difference
from provision.deploy.record import Properties
from provision.deploy.release import Release, Site
from provision.plan import Plan, Sidecar, Stream
from provision.subjects import Pattern, SubjectSet, Term, show

_MOST_SHOWN = 40
_LARGEST_MAP = 400  # The engine's work is quadratic in a map's entries. It compares a text line by line.


def stream_inputs(stream: Stream, site: Site) -> Properties:
    limits = {"maxAge": stream.max_age, "maxBytes": stream.max_bytes, "maxMsgs": stream.max_msgs}
    shown = {"subjects": dict.fromkeys(map(_term, stream.subjects.terms), True), "replicas": site.config.replicas}
    return shown | {key: value for key, value in limits.items() if value}


def access_inputs(release: Release) -> Properties:
    config = release.site.config
    settings = msgspec.to_builtins(msgspec.structs.replace(config, signing_key="", system_creds="", discard=()))
    # It stands for what only the files show, and for the broker's part while there is no broker to compare with.
    sidecars = [(name, each.sidecar) for name, each in release.plan.services.items()]
    rest = msgspec.json.encode((release.desired, release.site.ca, sidecars), enc_hook=str, order="deterministic")
    grants = sorted(_grants(release.plan))
    return {
        "grants": dict.fromkeys(grants, True) if len(grants) <= _LARGEST_MAP else "\n".join(grants) + "\n",
        "settings": {key: list(value) if isinstance(value, tuple) else value for key, value in settings.items()},
        "digest": sha256(rest).hexdigest()[:16],
    }


def pending(differences: Iterable[Difference | str]) -> Properties:
    return dict.fromkeys(abridged(list(map(str, differences))), True)


def abridged(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_SHOWN else [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN:,} more"]


def summary(old: Properties, new: Properties) -> list[str]:
    """A line for each grant that is lost or gained, for the preview that shows no properties."""
    sides = (old["grants"], new["grants"])
    before, after = (set(grants.splitlines() if isinstance(grants, str) else grants) for grants in sides)
    return abridged(
        [
            f"{sign} {grant}"
            for sign, grants in (("+", after - before), ("-", before - after))
            for grant in sorted(grants)
        ]
    )


def changed_paths(old: Properties, new: Properties, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Down to a map's entries, or the engine would print the unchanged ones too."""

    def kind(key: str, before: Properties, after: Properties) -> str:
        return "DELETE" if key not in after else "UPDATE" if key in before else "ADD"

    for key in keys:
        before, after = old.get(key), new.get(key)
        if key != "record" and isinstance(before, dict) and isinstance(after, dict):
            for entry in (entry for entry in before | after if before.get(entry) != after.get(entry)):
                quoted = entry.replace('"', '\\"')
                yield f'{key}["{quoted}"]', kind(entry, before, after)
        else:
            yield key, kind(key, old, new)


def _grants(plan: Plan) -> Iterator[str]:
    for name, service in plan.services.items():
        yield f"{name} log in"
        yield from (f"{name} receive {each.topic}" for each in (service.sidecar or Sidecar()).subscriptions)
        parts: dict[str, SubjectSet] = {"publish": service.may_publish, "subscribe": service.may_subscribe}
        yield from (f"{name} {action} {_term(term)}" for action, granted in parts.items() for term in granted.terms)


def _term(term: Term) -> str:
    holes = ", ".join(sorted(map(_pattern, term.holes)))
    return f"{_pattern(term.pattern)} except {holes}" if holes else _pattern(term.pattern)


def _pattern(pattern: Pattern) -> str:
    """The values of a `{name}` are not listed, or each new service would change a line of every other."""
    return show(tuple([token if isinstance(token, str) else "{declared}" for token in pattern]))
