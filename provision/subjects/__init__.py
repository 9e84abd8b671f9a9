"""Exact set algebra on NATS subjects, with no sampling and no solver."""

from provision.subjects.index import PatternIndex, maximal
from provision.subjects.pattern import (
    Pattern,
    Token,
    admitted,
    count_instances,
    covers,
    instances,
    is_literal,
    is_reserved,
    join,
    meet,
    parse,
    renamed,
    respell,
    show,
    spell,
    widen,
)
from provision.subjects.sets import EVERYTHING, NOTHING, SubjectSet, Term, TooComplex, matching
from provision.subjects.symmetry import clusters, generalised, token_kinds
from provision.subjects.syntax import Malformed, check_pattern, check_subject, check_token
from provision.subjects.transform import Transform, as_target

__all__ = [
    "EVERYTHING",
    "NOTHING",
    "Malformed",
    "Pattern",
    "PatternIndex",
    "SubjectSet",
    "Term",
    "Token",
    "TooComplex",
    "Transform",
    "admitted",
    "as_target",
    "check_pattern",
    "check_subject",
    "check_token",
    "clusters",
    "count_instances",
    "covers",
    "generalised",
    "instances",
    "is_literal",
    "is_reserved",
    "join",
    "matching",
    "maximal",
    "meet",
    "parse",
    "renamed",
    "respell",
    "show",
    "spell",
    "token_kinds",
    "widen",
]
