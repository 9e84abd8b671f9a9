"""The server's ways to write a subject or a rename, put into the one that `subjects.Transform` reads."""

import hashlib
import re
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provision.audit.setup import Remark
from provision.diagnostics import Span
from provision.plan import Mapping

_SUBJECT = re.compile(r"(?:(?!>\.)[^\t\n\f\r .]++\.)*+[^\t\n\f\r .]++")
_FUNCTION = re.compile(r"\{\{\s*([A-Za-z-]+)\s*\((.*)\)\s*\}\}")
_ONE_TOKEN_FUNCTIONS = frozenset({"partition", "random", "left", "right"})
_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


class Destination(NamedTuple):
    subject: str
    weight: int = 100
    cluster: str = ""


def is_subject(text: str) -> bool:
    """By the server's measure, which is far laxer than a policy's."""
    return _SUBJECT.fullmatch(text) is not None


def plain(subject: str, account: str, exporter: str = "") -> str:
    """With `{{wildcard(n)}}` as `$n`, and the hashes of accounts worked out."""

    def spelt(function: re.Match[str]) -> str:
        name, argument = function[1].lower(), function[2].strip()
        if name == "wildcard" and re.fullmatch(r"[0-9]{1,3}", argument):
            return f"${argument}"
        hashed = {"account-hash": account, "account-hash-import": exporter}.get(name)
        digest = hashlib.sha256(hashed.encode()).digest() if hashed else b""
        return "".join(_BASE62[byte % 62] for byte in digest[:8]) or function[0]

    return ".".join(_FUNCTION.sub(spelt, token) for token in subject.split(".")) if "{{" in subject else subject


def mappings(
    source: str, destinations: Sequence[Destination], account: str, at: Span, remarks: list[Remark]
) -> Iterator[Mapping]:
    """One Mapping for each place where a message may go. What the weights leave over stays under its own name."""
    source = plain(source, account)
    totals = {"": 0}
    for subject, weight, cluster in destinations:
        totals[cluster] = totals.get(cluster, 0) + weight
        tokens = plain(subject, account).split(".")
        functions = {n: found[1].lower() for n, token in enumerate(tokens) if (found := _FUNCTION.fullmatch(token))}
        if not _ONE_TOKEN_FUNCTIONS.issuperset(functions.values()):
            cause = f"the mapping of {source} cuts a token into a number of tokens that only the message decides"
            remarks.append(Remark("unknown-rights", at, cause, "map with `wildcard` and `partition` alone", True))
        if weight:
            yield Mapping(source, ".".join("$0" if n in functions else token for n, token in enumerate(tokens)), at)
    if min(totals.values()) < 100 and all(each.subject != source for each in destinations):
        yield Mapping(source, source, at)


def is_mapping(source: str, destinations: Sequence[Destination]) -> bool:
    """Whether the server takes it."""
    targets = [[_FUNCTION.sub("f", token) for token in plain(each.subject, "").split(".")] for each in destinations]
    fitting = all(_fits(source, ".".join(target)) for target in targets)
    return is_subject(source) and fitting


def is_import(subject: str, local: str) -> bool:
    """A subject with no wildcard may be imported under any name."""
    return is_subject(local) and ({"*", ">"}.isdisjoint(subject.split(".")) or _fits(subject, local))


def _fits(source: str, target: str) -> bool:
    old, new = source.split("."), target.split(".")
    numbers = [token[1:] for token in new if token[:1] == "$" and token[1:].isdecimal()]
    in_range = all(len(number) < 4 and int(number) <= old.count("*") for number in numbers)
    return is_subject(target) and (old[-1] == ">") == (new[-1] == ">") and in_range


def outward(local: str, subject: str) -> tuple[str, str]:
    """A service import is written from the exporter's side. This is its source and target as a message travels."""
    tokens, positions = local.split("."), {}
    wildcards = [n for n, token in enumerate(tokens) if token == "*" or re.fullmatch(r"\$[1-9][0-9]*", token)]
    if all(tokens[n] == "*" for n in wildcards):
        return local, subject
    for order, n in enumerate(wildcards, start=1):
        positions[order if tokens[n] == "*" else int(tokens[n][1:])] = f"${order}"
        tokens[n] = "*"
    stars = iter(range(1, len(subject) + 1))
    target = [positions.get(next(stars), "$0") if token == "*" else token for token in subject.split(".")]
    return ".".join(tokens), ".".join(target)
