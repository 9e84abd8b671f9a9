"""Warnings, for what a valid policy probably does not mean, and notes, for what its reader should know."""

from provision.advice import channels, cost, dapr, rules
from provision.analysis import Finding
from provision.plan import Plan
from provision.policy import Grants


def advise(grants: Grants, plan: Plan) -> list[Finding]:
    """In order of place. The work is done once for a cohort, not for each service."""
    found = [
        *channels.ChannelAdvice(grants, plan).findings(),
        *rules.shallow_stars(grants, plan),
        *rules.unused_roles(grants),
        *dapr.subscriptions(grants, plan),
        *dapr.gateways(grants, plan),
        *cost.many_imports(grants, plan),
        *cost.many_services(grants),
    ]
    return sorted(found, key=lambda finding: finding.at)
