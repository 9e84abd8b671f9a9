"""A table of expected answers, as an editor or a spreadsheet saves it."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from provision.analysis import Questions, Verdict
from provision.diagnostics import BadInput, Diagnostic, Span, listing
from provision.policy import ACTIONS, Action
from provision.textfile import read_text

_COLUMNS = ("service", "action", "subject", "expected")
_ACTIONS: dict[str, Action] = {action: action for action in ACTIONS}
_VERDICTS = {"allow": True, "deny": False}
_MOST_TITLE_LINES = 50


class Case(Struct, frozen=True, kw_only=True):
    service: str
    action: Action
    subject: str
    allowed: bool
    at: Span

    def __str__(self) -> str:
        return f"{self.service} {'can' if self.allowed else 'cannot'} {self.action} {self.subject}"


class Table(NamedTuple):
    cases: list[Case]
    skipped: int  # Rows for other policies.


class Judgement(Struct, frozen=True):
    case: Case
    verdict: Verdict
    agrees: bool


def read_cases(path: str | os.PathLike[str], questions: Questions) -> Table:
    """The rows for the policy that `questions` answers for. Raises `BadInput` with every fault."""
    name, policy = os.fspath(path), questions.access.plan.name
    cases: list[Case] = []
    faults: list[Diagnostic] = []
    others: list[str] = []
    try:
        for at, row in _rows(name):
            if row.get("policy", "").casefold() not in ("", policy.casefold()):
                others.append(row["policy"])
                if _letters(row["policy"]) == _letters(policy):
                    cause = f"{row['policy']!a} only looks like the policy's name, so this row would be skipped"
                    faults.append(Diagnostic(at, cause, f"write {policy!r}"))
            elif found := list(_faults(at, row, questions)):
                faults += found
            else:
                action, allowed = _ACTIONS[row["action"].lower()], _VERDICTS[row["expected"].lower()]
                cases.append(
                    Case(service=row["service"], action=action, subject=row["subject"], allowed=allowed, at=at)
                )
    except BadInput as error:
        faults += error.diagnostics
    if not cases and not faults:
        fix = f"its rows are for {listing(map(repr, dict.fromkeys(others)))}; " if others else ""
        faults.append(Diagnostic(Span(name), f"the table has no row for the policy {policy!r}", f"{fix}add one"))
    if faults:
        raise BadInput(*faults)
    return Table(cases, len(others))


def judge(case: Case, questions: Questions) -> Judgement:
    verdict = questions.can(case.service, case.action, case.subject, case.at)
    return Judgement(case, verdict, agrees=verdict.allowed == case.allowed)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).casefold()


def _faults(at: Span, row: dict[str, str], questions: Questions) -> Iterator[Diagnostic]:
    if empty := [column for column in _COLUMNS if not row.get(column)]:
        yield Diagnostic(at, f"this row has no {listing(empty)}", "fill in each column, or remove the row")
        return
    if row["action"].lower() not in _ACTIONS:
        yield Diagnostic(at, f"{row['action'][:80]!r} is not an action", "write `publish` or `subscribe`")
    if row["expected"].lower() not in _VERDICTS:
        yield Diagnostic(at, f"{row['expected'][:80]!r} is not a verdict", "write `allow` or `deny`")
    try:
        questions.allows(row["service"], "publish", row["subject"], at)
    except BadInput as error:
        yield from error.diagnostics


def _rows(name: str) -> Iterator[tuple[Span, dict[str, str]]]:
    """Each row below the header that is not empty, a comment or the header again."""
    lines = list(io.StringIO(read_text(name), newline=None))
    first, delimiter, header = _find_header(name, lines)
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    at = Span(name, first + 1, 1)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            is_comment = not any(cells[1:]) and "".join(cells).startswith("#")
            if any(cells) and not is_comment and [cell.casefold() for cell in cells] != header:
                yield at, dict(zip(header, cells, strict=False))
            at = Span(name, first + reader.line_num + 1, 1)
    except csv.Error as error:
        fix = 'a cell that starts with `"` must end with one; double each `"` inside it'
        raise BadInput(Diagnostic(at, f"this row cannot be read: {error}", fix)) from None


def _find_header(name: str, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its columns."""
    closest: tuple[int, list[str]] = 0, list(_COLUMNS)
    for number, line in enumerate(lines[:_MOST_TITLE_LINES], start=1):
        for delimiter in "\t,;":
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
            header = [cell.strip().casefold() for cell in cells]
            if missing := [column for column in _COLUMNS if column not in header]:
                closest = min(closest, (number, missing), key=lambda found: len(found[1]))
            elif twice := [column for column in (*_COLUMNS, "policy") if header.count(column) > 1]:
                raise BadInput(Diagnostic(Span(name, number, 1), f"two columns are named {twice[0]!r}", "rename one"))
            else:
                return number, delimiter, header
    number, missing = closest
    cause = f"the header lacks {listing(missing)}" if number else "the table has no header"
    fix = f"save it as text, with tabs, commas or semicolons, under a row that names the columns {listing(_COLUMNS)}"
    raise BadInput(Diagnostic(Span(name, number, 1), cause, fix))
