"""Rules and roles that do less than they seem to."""

from collections.abc import Iterator

from provision.analysis import Finding
from provision.analysis.access import granted
from provision.diagnostics import listing
from provision.plan import Plan
from provision.policy import PARTS, Action, Grants, Rule, RuleIndex
from provision.policy.model import Service, fill
from provision.subjects import Pattern, SubjectSet


def shallow_stars(grants: Grants, plan: Plan) -> Iterator[Finding]:
    """A `never` whose last `*` is one token, while the services that it judges use the subjects below that."""
    starred: dict[str, list[tuple[Action, int]]] = {}
    for rule in grants.policy.rules.values():
        for action, templates in rule.never.items():
            for number in (number for number, template in enumerate(templates) if template[-1] == "*"):
                starred.setdefault(rule.name, []).append((action, number))
    index, topics = RuleIndex(grants.policy.rules[name] for name in starred), SubjectSet.of(*grants.policy.topics)
    for cohort in plan.cohorts if starred else ():
        service = grants.policy.services[cohort.model.service.name]
        for rule in index.judging(service.name, service.roles):
            for action, number in list(starred[rule.name]):
                pattern = fill(rule.never[action][number], service.values)
                if not pattern or not (below := granted(cohort.model.service, action).within((*pattern, ">"))):
                    continue
                if effect := _shortfall(grants, service, rule, action, pattern, topics):
                    starred[rule.name].remove((action, number))
                    written = ".".join(rule.never[action][number])
                    yield Finding(
                        rule="one-token-star",
                        severity="warning",
                        message=f"in {rule.kind} {rule.name!r}, {written} {effect}, because its last `*` is one token: "
                        f"{service.name} can {action} {below.example()}",
                        at=(rule.place / "never" / action / number).span,
                        services=cohort.names,
                        action=action,
                        subject=below.example(),
                        fix=f'write "{written[:-1]}>"',
                    )


def _shortfall(
    grants: Grants, service: Service, rule: Rule, action: Action, pattern: Pattern, topics: SubjectSet
) -> str | None:
    offered = SubjectSet.union(offer.subjects for offer in grants.offers(service) if PARTS[offer.part] == action)
    if not offered.within(pattern):
        return "takes nothing away" if rule.kind == "guard" else "covers no grant"
    cuts_a_subtree = any(term.pattern[-1] == ">" for term in offered.overlapping(pattern))
    return "covers only the top of a grant" if cuts_a_subtree and not topics.overlapping(pattern) else None


def unused_roles(grants: Grants) -> Iterator[Finding]:
    policy = grants.policy
    named = {name for channel in policy.channels.values() for names in channel.parts.values() for name in names}
    named.update(name for rule in policy.rules.values() for name in (*rule.who, *rule.everyone_but))
    named.update(name for gateway in grants.callers for name in policy.services[gateway].acts_for)
    for role in policy.roles.values():
        if not grants.holders[role.name]:
            yield Finding(
                rule="unused-role",
                severity="warning",
                message=f"no service holds the role {role.name!r}",
                at=role.place.key_span,
                fix="add it to a service's `roles`, or remove it",
            )
    if labels := [name for name in policy.roles if name not in named and grants.holders[name]]:
        yield Finding(
            rule="label-role",
            severity="note",
            message=f"no channel or rule names {listing(labels)}, so holding such a role changes nothing",
            at=policy.roles[labels[0]].place.key_span,
        )
