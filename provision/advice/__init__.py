"""Warnings, for what a valid policy probably does not mean, and notes, for what its reader should know."""

from provision.advice import channels, cost, dapr, rules
from provision.analysis import Access, Finding
from provision.policy import Grants


def advise(grants: Grants, access: Access) -> list[Finding]:
    """In order of place. The work is done once for a cohort, not for each service."""
    found = [
        *channels.ChannelAdvice(grants, access).findings(),
        *rules.shallow_stars(grants, access.plan),
        *rules.unused_roles(grants),
        *dapr.subscriptions(grants, access.plan),
        *dapr.gateways(grants, access),
        *cost.many_imports(grants, access.plan),
        *cost.many_services(grants),
    ]
    return sorted(found, key=lambda finding: finding.at)
