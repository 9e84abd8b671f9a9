"""What the page's search box needs to answer as `who` does. `templates/report/subjects.js` reads it."""

from typing import Any

from provision.analysis.tidy import compact_access
from provision.api import CompiledPolicy
from provision.formats.text import one_line
from provision.plan import Cohort
from provision.policy import ACTIONS, Action
from provision.subjects import Pattern


def search_data(loaded: CompiledPolicy) -> dict[str, Any]:
    """A set of values, and a cause, are written once and then referred to by number."""
    sets: dict[frozenset[str], int] = {}
    causes: dict[str, int] = {}

    def tokens(pattern: Pattern) -> list[str | int]:
        return [token if isinstance(token, str) else sets.setdefault(token, len(sets)) for token in pattern]

    def terms(cohort: Cohort, action: Action) -> list[dict[str, Any]]:
        found = []
        for term in compact_access(loaded.access, cohort.model.service.name, action).terms:
            lines = loaded.causes.allowing(cohort.model.service.name, action, term.example())
            cause = one_line(f"{lines[0].at}: {'; '.join(line.text for line in lines[:2])}") if lines else ""
            holes, number = [*map(tokens, term.holes)], causes.setdefault(cause, len(causes))
            found.append({"pattern": tokens(term.pattern), "holes": holes, "cause": number})
        return found

    cohorts = [
        {
            "keys": [key for key, _ in cohort.model.service.values],
            "members": [
                [cohort.model.service.name, [value for _, value in cohort.model.service.values]],
                *cohort.twins.items(),
            ],
            **{action: terms(cohort, action) for action in ACTIONS},
        }
        for cohort in loaded.plan.cohorts
    ]
    return {
        "subtreeStar": loaded.policy.subtree_star,
        "cohorts": cohorts,
        "sets": [sorted(values) for values in sets],
        "causes": list(causes),
    }
