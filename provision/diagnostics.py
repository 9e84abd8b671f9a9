"""What goes wrong, where, and how to put it right. Each exception stands for one exit code."""

from collections.abc import Iterable

from msgspec import Struct

MOST_FAULTS = 100


class Span(Struct, frozen=True, order=True):
    """A place in a file. Lines and columns count from 1; line 0 means the file as a whole."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file


class Diagnostic(Struct, frozen=True, order=True):
    at: Span
    cause: str
    fix: str

    def __str__(self) -> str:
        return f"{self.at}: {self.cause}\n  fix: {self.fix}"


class ProvisionError(Exception):
    """A failure that is the user's to fix. It is shown as its message, never as a traceback."""

    exit_code = 2


class Refused(ProvisionError):
    """The answer is no: a proof or a test of the policy fails, or a change would lose data."""

    exit_code = 1


class BadInput(ProvisionError):
    """The faults that one run found in the user's files or arguments, up to `MOST_FAULTS`."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        found = sorted(set(diagnostics))
        self.diagnostics = tuple(found[:MOST_FAULTS])
        more = ["There may be more faults: mend these, and run it again."] if len(found) >= MOST_FAULTS else []
        super().__init__("\n".join([*map(str, self.diagnostics), *more]))


class Unreachable(ProvisionError):
    """A server or a program cannot be reached, or refuses."""

    exit_code = 3


def printable(text: str) -> str:
    """Spells out control and invisible characters, so that users' text cannot drive a terminal. Newlines stay."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def nearest(name: str, known: Iterable[str], otherwise: str) -> str:
    """The fix for a name that is not known: the closest spelling, if there is one."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f"write {by_folded[near[0]]!r}, or {otherwise}" if near else otherwise


def listing(items: Iterable[str], most: int = 5) -> str:
    """`a, b, c and 7 more`."""
    names = list(items)
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
