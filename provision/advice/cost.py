"""What will make the broker slow."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import count

from provision.analysis import Finding
from provision.analysis.access import granted
from provision.compiler.fences import entry
from provision.diagnostics import Span
from provision.plan import Plan
from provision.policy import Action, Grants
from provision.subjects import Pattern, PatternIndex, SubjectSet, join, maximal, parse, spell

MOST_SERVICES = 5_000
_MANY_IMPORTS = 100


def many_services(grants: Grants) -> Iterator[Finding]:
    if len(services := grants.policy.services) > MOST_SERVICES:
        yield Finding(
            rule="many-services",
            severity="warning",
            message=f"{len(services):,} services are more than the {MOST_SERVICES:,} that one cluster holds well: "
            "the server takes longer to load each account, the more it has",
            at=next(iter(services.values())).section.key_span,
            fix="deploy a part of the services to each of several clusters",
        )


def many_imports(grants: Grants, plan: Plan) -> Iterator[Finding]:
    """Where no stream stores a subject, each reader imports it from each writer."""

    @cache
    def family(name: str, action: Action, subject: str) -> Pattern:
        service = plan.cohort_of[name].model.service
        own = {value for _, value in service.values}
        pattern = next((term.pattern for term in granted(service, action).overlapping(parse(subject))), parse(subject))
        return tuple("*" if token in own else token for token in pattern)

    imports: Counter[Pattern] = Counter()
    writers: dict[Pattern, set[str]] = {}
    readers: dict[Pattern, dict[str, int]] = {}
    for cohort in plan.cohorts:
        reader, size = cohort.model.service.name, 1 + len(cohort.twins)
        for link in cohort.model.accounts[0].imports:
            if link.kind == "stream" and link.account in plan.cohort_of:
                pattern = join(family(reader, "subscribe", link.local), family(link.account, "publish", link.local))
                imports[pattern] += size
                writers.setdefault(pattern, set()).add(link.account)
                readers.setdefault(pattern, {})[reader] = size
    if not imports:
        return
    stored = SubjectSet.union(grants.stored.values())
    channels = PatternIndex(
        (t.pattern, c) for c in grants.policy.channels.values() for t in grants.subjects_of(c).terms
    )
    for pattern, total in imports.items():
        written, read = len(writers[pattern]), sum(readers[pattern].values())
        if total > 2 * (written + read):
            at: Span = (channels.overlapping(pattern)[0].place / "subjects").span
            yield Finding(
                rule="many-imports",
                severity="warning" if total >= _MANY_IMPORTS else "note",
                message=f"no stream stores {spell(pattern)}, so its {written:,} writers and {read:,} readers need "
                f"{total:,} imports; with `{_stream(grants, pattern, stored)}` they need about {written + read:,}",
                at=at,
                fix="add that stream",
            )


def _stream(grants: Grants, pattern: Pattern, stored: SubjectSet) -> str:
    word = next((token for token in pattern if isinstance(token, str) and token.isalnum()), "events")
    name = next(name for number in count() if (name := f"{word}{number or ''}") not in grants.policy.streams)
    taken = maximal(term.pattern for term in stored.within(pattern).terms)
    keys = [entry("subjects", pattern), *([entry("except", *taken)] if taken else []), "max_age: 1h"]
    keys += ["trailing_star: token"] if any(each[-1] == "*" for each in (pattern, *taken)) else []
    return f"streams: {{{name}: {{{', '.join(keys)}}}}}"
