"""A value of a config file, and the ways to take it apart. No error quotes a value, since it may be a password."""

import re
from bisect import bisect_right
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct

from provision.diagnostics import BadInput, Diagnostic, Span, nearest


class Text:
    """The text of a file. Values hold offsets into it, since few of them are ever asked for their line."""

    def __init__(self, file: str, text: str) -> None:
        self.file, self.text = file, text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer(r"\r\n?|\n", self.text))]

    def at(self, offset: int) -> Span:
        line = bisect_right(self._line_starts, offset)
        return Span(self.file, line, offset - self._line_starts[line - 1] + 1)


class Value(Struct, gc=False):
    """`data` is a str, bool or number, or a list or dict of Values. In a map, a value's place is that of its key."""

    data: Any
    source: Text
    offset: int
    size: int = 1  # With all that it holds, once variables are spelt out.
    is_variable: bool = False  # Something refers to it, so its key need not be one that the server knows.
    from_environment: bool = False

    @property
    def at(self) -> Span:
        return self.source.at(self.offset)

    def error(self, cause: str, fix: str) -> BadInput:
        return BadInput(Diagnostic(self.at, cause, fix))

    def text(self, what: str) -> str:
        if isinstance(self.data, str):
            return self.data
        raise self.error(f"{what} must be text", "put double quotes round it")

    def items(self, what: str) -> list["Value"]:
        if isinstance(self.data, list):
            return self.data
        raise self.error(f"{what} must be a list", "write it as [first, second]")

    def entries(self, what: str) -> dict[str, "Value"]:
        if isinstance(self.data, dict):
            return self.data
        raise self.error(f"{what} must be a map", "write it as { key: value }")

    def fields(self, what: str, names: Mapping[str, str], *, others: bool = False) -> dict[str, "Value"]:
        """The entries under their usual names. A key that is not known is an error, unless there may be `others`."""
        found: dict[str, Value] = {}
        for key, value in self.entries(what).items():
            name = names.get(key) or names.get(key.lower())
            if name is None:
                if not (others or value.is_variable):
                    raise _unknown_key(value, key, what, names.values())
            elif name and found.setdefault(name, value).data is not value.data:
                raise value.error(
                    f"{what} has `{name}` under two spellings (see {found[name].at}); the server picks one by chance",
                    "keep one of them",
                )
        return found


def spellings(*groups: str, ignored: str = "") -> dict[str, str]:
    """From every spelling of a key to the first of its group. An ignored key is known, and bears on no one's access."""
    return dict.fromkeys(ignored.split(), "") | {key: group.split()[0] for group in groups for key in group.split()}


def _unknown_key(value: Value, key: str, what: str, known: Collection[str]) -> BadInput:
    # The tail of an unquoted password with a comma in it is read as a key, so the key is not shown.
    return value.error(f"{what} has a key here that nats-server does not know", nearest(key, known, "remove it"))
