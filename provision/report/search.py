"""What the page's search box needs to answer as `who` does. `templates/report/subjects.js` reads it."""

from collections.abc import Iterator
from typing import Any

from provision.analysis.tidy import compact_access
from provision.api import CompiledPolicy
from provision.formats.text import one_line
from provision.plan import Service
from provision.policy import ACTIONS, Action
from provision.subjects import Pattern, Term


def search_data(loaded: CompiledPolicy) -> dict[str, Any]:
    """A set of values, a cause, and a term with its cause, are written once and then referred to by number."""
    sets: dict[frozenset[str], int] = {}
    causes: dict[str, int] = {}
    entries: dict[tuple[Term, int], int] = {}
    by_offer: dict[tuple[Term, str, str, str], int] = {}

    def tokens(pattern: Pattern) -> list[str | int]:
        return [token if isinstance(token, str) else sets.setdefault(token, len(sets)) for token in pattern]

    def entry(name: str, action: Action, term: Term) -> int:
        lines = loaded.causes.allowing(name, action, term.example())
        cause = one_line(f"{lines[0].at}: {'; '.join(line.text for line in lines[:2])}") if lines else ""
        return entries.setdefault((term, causes.setdefault(cause, len(causes))), len(entries))

    def terms(service: Service, action: Action) -> Iterator[int]:
        name, access = service.name, loaded.access
        # Where a service has only its own grants, the first offer of a term decides the cause.
        plain = not service.callers and name not in access.gateways and not access.excess(service, action)
        for term in compact_access(access, name, action).terms:
            if plain and (offer := next(loaded.causes.offers(name, action, term.example()), None)):
                if (key := (term, offer.channel.name, offer.part, offer.name)) not in by_offer:
                    by_offer[key] = entry(name, action, term)
                yield by_offer[key]
            else:
                yield entry(name, action, term)

    cohorts = [
        {
            "keys": [key for key, _ in cohort.model.service.values],
            "members": [
                [cohort.model.service.name, [value for _, value in cohort.model.service.values]],
                *cohort.twins.items(),
            ],
            **{action: [*terms(cohort.model.service, action)] for action in ACTIONS},
        }
        for cohort in loaded.plan.cohorts
    ]
    return {
        "subtreeStar": loaded.policy.subtree_star,
        "cohorts": cohorts,
        "terms": [{"pattern": tokens(t.pattern), "holes": [*map(tokens, t.holes)], "cause": n} for t, n in entries],
        "sets": [sorted(values) for values in sets],
        "causes": list(causes),
    }
