"""Plain text in which a user's words can neither drive a terminal nor start a line of their own."""

import re
from collections.abc import Iterable, Iterator

from provision.analysis import Finding
from provision.diagnostics import printable

_PLAIN_WORD = re.compile(r"\(?'?(?:[A-Za-z0-9]+(?:[-_,'][A-Za-z0-9]+)*)'?\)?")
_WORD = re.compile(r"(`[^`]+`|[^ ]+?)([,.:;]?(?: +|$))")


def one_line(text: object) -> str:
    return printable(str(text)).replace("\n", "\\n")


def join_lines(lines: Iterable[object]) -> str:
    return "\n".join(map(one_line, lines))


def words(text: object) -> Iterator[tuple[str, bool, str]]:
    """Each word, whether it is a plain one rather than a subject or the like, and the gap that follows it."""
    for word, gap in _WORD.findall(one_line(text).strip()):
        yield word[1:-1] if re.fullmatch("`[^`]+`", word) else word, bool(_PLAIN_WORD.fullmatch(word)), gap


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def by_rule(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.rule, []).append(finding)
    return groups


def finding_lines(finding: Finding) -> list[str]:
    lines = [f"{finding.at}: {finding.severity}: {finding.rule}: {finding.message}"]
    lines += [f"  {citation}" for citation in finding.because]
    return [*lines, f"  fix: {finding.fix}"] if finding.fix else lines
