"""Plain text in which a user's words can neither drive a terminal nor start a line of their own."""

from collections.abc import Iterable

from provision.analysis import Finding
from provision.diagnostics import printable


def one_line(text: object) -> str:
    return printable(str(text)).replace("\n", "\\n")


def join_lines(lines: Iterable[object]) -> str:
    return "\n".join(map(one_line, lines))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def finding_lines(finding: Finding) -> list[str]:
    lines = [f"{finding.at}: {finding.severity}: {finding.rule}: {finding.message}"]
    lines += [f"  {citation}" for citation in finding.because]
    return [*lines, f"  fix: {finding.fix}"] if finding.fix else lines
