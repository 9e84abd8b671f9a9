"""The policy language: reading it, and what it grants."""

from provision.policy.grants import Grant, Grants, Offer
from provision.policy.instances import Instances
from provision.policy.model import ACTIONS, PARTS, Action, Policy, Rule
from provision.policy.reader import read_policy, read_rules
from provision.policy.rules import RuleIndex, forbidden

__all__ = [
    "ACTIONS",
    "PARTS",
    "Action",
    "Grant",
    "Grants",
    "Instances",
    "Offer",
    "Policy",
    "Rule",
    "RuleIndex",
    "forbidden",
    "read_policy",
    "read_rules",
]
