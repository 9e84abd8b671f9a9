"""Turns the YAML parser's complaints into the mistakes that people make when they type subjects."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import yaml
from yaml.reader import Reader, ReaderError

from provision.diagnostics import Diagnostic, Span

MOST_DEPTH = 32
_STARTS_VALUE = r"(?:^\s*|[:,-]\s+|[\[,]\s*)"
NO_BREAK_SPACE = ("this line has an invisible character or a no-break space", "type the line again, with plain spaces")
_MISTAKES = (
    (r"^\s*```", "this line is a Markdown fence", "delete it, and the one at the other end"),
    (r"^(?:<{7}|={7}|>{7})(?: |$)", "this line marks a merge conflict", "finish the merge"),
    (r"^\s*\t", "a tab indents this line, and YAML allows only spaces", "replace the tab with spaces"),
    (
        r"[\u2018\u2019\u201c\u201d]",
        "this line has curly quotes, which YAML does not take as quotes",
        'type straight ones: "a.b"',
    ),
    (
        _STARTS_VALUE + r"\*(?![A-Za-z0-9_])",
        "an unquoted `*` at the start of a value is an alias in YAML",
        'put the subject in quotes: "*.x"',
    ),
    (
        _STARTS_VALUE + r">",
        "an unquoted `>` at the start of a value opens a block of text in YAML",
        'put the subject in quotes: ">"',
    ),
    (
        r"\{[\w-]+\}\.|\.\{[\w-]+\}",
        "an unquoted `{` opens a mapping in YAML",
        'put the subject in quotes: "{service}.x"',
    ),
    (r"\t", "this line has a tab where YAML allows only spaces", "replace the tab with spaces"),
    (r"[\u00a0\u2000-\u200f\u202f\u2060\u3000\ufeff]", *NO_BREAK_SPACE),
)


def too_deep(at: Span) -> Diagnostic:
    return Diagnostic(
        at, f"this is nested more than {MOST_DEPTH} levels deep", "check the brackets and the indentation"
    )


def _suspects(lines: list[str]) -> Iterator[tuple[int, Sequence[tuple[str, str, str]]]]:
    """The line where the parser stopped, and the one before: a broken key runs on as text, and shows only later."""
    if lines:
        yield len(lines), _MISTAKES
    for number in range(len(lines) - 1, 0, -1):
        if lines[number - 1].strip()[:1] not in ("", "#"):
            yield number, (*_MISTAKES[:2], (r":\u00a0", *NO_BREAK_SPACE))
            return


def explain(name: str, content: bytes, error: yaml.YAMLError) -> Diagnostic:
    if isinstance(error, ReaderError):
        at = Span(name, content.count(b"\n", 0, error.position) + 1, 1)
        cause = f"this line is not text in the UTF-8 or UTF-16 encoding ({error.reason})"
        return Diagnostic(at, cause, "save the file as UTF-8, and delete any control character")
    mark = getattr(error, "problem_mark", None)
    at = Span(name, mark.line + 1, mark.column + 1) if mark else Span(name)
    if "nesting depth" in str(getattr(error, "problem", "")):
        return too_deep(at)
    lines = []
    with suppress(ReaderError):  # The fault that stopped the parser may come before one in the encoding.
        lines = Reader(content).prefix(len(content)).removeprefix("\ufeff").splitlines()[: at.line]
    for number, mistakes in _suspects(lines):
        unquoted = re.sub(r"\"[^\"]*\"|'[^']*'|(?:^|\s)#.*", "_", lines[number - 1][:2000])
        for mistake, cause, fix in mistakes:
            if re.search(mistake, unquoted):
                return Diagnostic(at if number == at.line else Span(name, number, 1), cause, fix)
    opened = getattr(error, "context_mark", None)
    context = f" ({getattr(error, 'context', '')} that starts on line {opened.line + 1})" if opened else ""
    cause = f"this is not valid YAML: {getattr(error, 'problem', error)}{context}"
    return Diagnostic(at, cause, "check the indentation, and that every bracket and quote is closed")
