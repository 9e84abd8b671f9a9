"""Builds the values of a config file as it is parsed, with the variables and includes of the server's conf/parse.go."""

import os
import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput

from provision.audit.conf import grammar
from provision.audit.conf.faults import syntax_fault
from provision.audit.conf.values import Text, Value
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.textfile import read_text

MOST_DEPTH = 40  # Of maps and lists, and apart from that of includes and environment variables.
MOST_VALUES = 3_000_000

_KEY, _INCLUDE, _SCALAR = map(re.compile, (grammar.KEY, grammar.INCLUDE, grammar.SCALAR))
_OPEN, _CLOSE, _EMPTY = map(re.compile, (grammar.OPEN, grammar.CLOSE, grammar.EMPTY))
_ESCAPE = re.compile(r"\\(x..|.)")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", '"': '"', "\\": "\\"}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"(-?\d+)(\D?)(.*)")
_BCRYPT = "$2a$"


def read_config(path: Path, text: str) -> tuple[Value, set[Path]]:
    """The top-level map of a file with this text, and the files that it includes."""
    reading = _Reading()
    return reading.parse(text, str(path), path.resolve()), set(reading.included)


class _Reading:
    """An included file sees no variable of its parent, so it is read once however often it is named."""

    def __init__(self) -> None:
        self.included: dict[Path, Value] = {}
        self.variables: dict[str, Value] = {}
        self.open: list[Path | str] = []

    def include(self, path: Path, at: Span) -> Value:
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long.
            raise _fault(at, "the included file does not exist", "name it from the folder of the file that includes it")
        if (real := path.resolve()) in self.open:
            chain = [each.name for each in self.open[self.open.index(real) :] if isinstance(each, Path)]
            raise _fault(at, f"include cycle: {' -> '.join([*chain, path.name])}", "remove one of these includes")
        if real not in self.included:
            self.check_depth(at)
            self.included[real] = self.parse(read_text(path), str(path), real)
        return self.included[real]

    def variable(self, name: str, at: Span) -> Value:
        if name in self.open:
            raise _fault(at, f"the environment variable ${name} refers to itself", "give it a plain value")
        if name not in self.variables:
            self.check_depth(at)
            try:
                top = self.parse(f"value={os.environ[name]}", f"${name}", name)
            except BadInput:
                cause = (
                    f"nats-server reads the environment variable ${name} as config text, and it is not valid as such"
                )
                raise _fault(at, cause, "put double quotes inside its value") from None
            self.variables[name] = top.data["value"]
            self.variables[name].from_environment = True
        return self.variables[name]

    def check_depth(self, at: Span) -> None:
        if len(self.open) >= MOST_DEPTH:
            raise _fault(at, f"includes or variables go over {MOST_DEPTH} deep", "flatten them")

    def parse(self, text: str, name: str, identity: Path | str) -> Value:
        builder = _Builder(self, Text(name, text))
        self.open.append(identity)
        outer = _building.set(builder)
        try:
            _parser().parse(text)
        except UnexpectedInput as error:
            raise BadInput(syntax_fault(error, builder.source)) from None
        finally:
            _building.reset(outer)
            self.open.pop()
        return builder.open[0]


class _Builder:
    """One text. Its public methods are the grammar's rules, called in the order of the text, as variables need."""

    def __init__(self, reading: _Reading, source: Text) -> None:
        self.reading, self.source, self.text = reading, source, source.text
        self.open = [Value({}, source, 0)]
        self.size = 0

    def map_entry_start(self, token: Any) -> str:
        self._open({}, token.start_pos)
        return self._key(token.start_pos)[0]

    def list_entry_start(self, token: Any) -> str:
        self._open([], token.start_pos)
        return self._key(token.start_pos)[0]

    def map_item_start(self, token: Any) -> None:
        self._open({}, token.start_pos)

    def list_item_start(self, token: Any) -> None:
        self._open([], token.start_pos)

    def entry_end(self, _: None, key: str, __: None) -> None:
        value = self._close()
        self.open[-1].data[key] = value

    def item_end(self, *_: Any) -> None:
        value = self._close()
        self.open[-1].data.append(value)

    def shallow_entries(self, _: None, token: Any) -> None:
        """The lexer has checked the brackets in it, and that each list holds scalars alone."""
        text, offset, end, open_keys = self.text, token.start_pos, token.end_pos, list[str]()
        while offset < end:
            if text[offset] == "}":
                self.entry_end(None, open_keys.pop(), None)
                offset = _match(_CLOSE, text, offset).end()
                continue
            start, (key, offset) = offset, self._key(offset)
            if text[offset] == "{":
                open_keys.append(key)
                self._open({}, start)
                offset = _match(_OPEN, text, offset).end()
            elif text[offset] == "[":
                self.open[-1].data[key], offset = self._scalars(start, offset)
            elif match := _SCALAR.match(text, offset):
                self.open[-1].data[key], offset = self._scalar(match, start), match.end()
            else:
                self.open[-1].data[key], offset = Value("", self.source, start), _match(_EMPTY, text, offset).end()

    def scalar_item(self, _: None, token: Any) -> None:
        self.open[-1].data.append(self._scalar(_match(_SCALAR, self.text, token.start_pos), token.start_pos))

    def include(self, _: None, token: Any) -> None:
        offset = token.start_pos
        quoted, bare = _match(_INCLUDE, self.text, offset).groups()
        # The server joins the two names even if the second is absolute.
        path = Path(os.path.normpath(f"{Path(self.source.file).parent}/{bare or quoted[1:-1]}"))
        included = self.reading.include(path, self.source.at(offset))
        self._grow(included.size, offset)
        self.open[-1].data |= included.data

    def stray(self, _: None, brace: Any) -> None:
        """The server lets a spare `}` pass behind a value, and at the very end."""
        at = self.source.at(brace.start_pos)
        before = self.text[max(brace.start_pos - at.column + 1, brace.start_pos - 200) : brace.start_pos]
        if brace.end_pos != len(self.text) and not before.strip():
            raise _fault(at, "syntax error: this `}` closes nothing", "remove it, or the one that closed too early")

    def start(self, *_: Any) -> None:
        self.open[0].size += self.size

    def nothing(self, *_: Any) -> None:
        pass

    def _key(self, offset: int) -> tuple[str, int]:
        """The key that stands here, and where its value starts."""
        match = _match(_KEY, self.text, offset)
        return match[2] or match[1][1:-1], match.end()

    def _scalars(self, start: int, offset: int) -> tuple[Value, int]:
        before, items, offset = self.size, [], _match(_OPEN, self.text, offset).end()
        while match := _SCALAR.match(self.text, offset):
            items.append(self._scalar(match, offset))
            offset = match.end()
        self.size += 1
        return Value(items, self.source, start, self.size - before), _match(_CLOSE, self.text, offset).end()

    def _open(self, data: Any, offset: int) -> None:
        self.open.append(Value(data, self.source, offset, self.size))
        self.size += 1
        if len(self.open) > MOST_DEPTH:
            raise self.open[-1].error(f"maps and lists are nested over {MOST_DEPTH} deep", "close some of them")

    def _close(self) -> Value:
        value = self.open.pop()
        value.size = self.size - value.size
        return value

    def _scalar(self, match: re.Match[str], offset: int) -> Value:
        self.size += 1
        form = match.lastindex or 0
        data: Any = match[grammar.BARE if form == grammar.BARE_END else form]
        if "\\" in data and form in (grammar.DOUBLE_QUOTED, grammar.BARE_END):
            data = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1]) or chr(int(escape[1][1:], 16)), data)
        elif form == grammar.BARE_END and not match[form]:
            if data[0] == "$" and not data.startswith(_BCRYPT):
                return self._variable(data[1:], offset)
            data = _BOOLEANS.get(data.lower(), data)
        elif form == grammar.NUMBER:
            data = self._number(data, offset)
        return Value(data, self.source, offset)

    def _number(self, text: str, offset: int) -> float:
        if "." in text:
            return float(text)
        digits, unit, binary = _match(_NUMBER, text, 0).groups()
        if len(digits) > 100 or not -(2**63) <= int(digits) < 2**63:
            raise _fault(self.source.at(offset), "this number is out of range", "if it is text, put it in quotes")
        scale: int = (1024 if binary else 1000) ** ("kmgtpe".index(unit.lower()) + 1 if unit else 0)
        return int(digits) * scale

    def _variable(self, name: str, offset: int) -> Value:
        scopes = (each.data for each in reversed(self.open) if isinstance(each.data, dict))
        found: Value | None = next((scope[name] for scope in scopes if name in scope), None)
        if found is None:
            if name not in os.environ:
                raise _undefined(self.source.at(offset))
            found = self.reading.variable(name, self.source.at(offset))
        found.is_variable = True
        self._grow(found.size, offset)
        return Value(found.data, self.source, offset, found.size, False, found.from_environment)

    def _grow(self, size: int, offset: int) -> None:
        self.size += size
        if self.size > MOST_VALUES:
            cause = f"variables and includes repeat each other into over {MOST_VALUES:,} values"
            raise _fault(self.source.at(offset), cause, "refer to large variables and files less often")


_building: ContextVar[_Builder] = ContextVar("building")


class _Rules:
    """Lark binds its callbacks once, so these hand each rule to the builder of the text at hand."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        if rule.startswith("_"):
            raise AttributeError(rule)
        method = getattr(_Builder, rule)
        return lambda children: method(_building.get(), *children)


@cache
def _parser() -> Lark:
    return Lark(grammar.GRAMMAR, parser="lalr", transformer=_Rules(), maybe_placeholders=False)


def _match(pattern: re.Pattern[str], text: str, offset: int) -> re.Match[str]:
    match = pattern.match(text, offset)
    assert match, "the lexer matched the same pattern"
    return match


def _undefined(at: Span) -> BadInput:
    # The name may be a password that starts with `$`. No key rules that out, since any key can be a variable for one.
    fix = "define it earlier in this file or in the environment (any value does for a password); to mean text, quote it"
    return _fault(at, "undefined variable: this value starts with `$`", fix)


def _fault(at: Span, cause: str, fix: str) -> BadInput:
    return BadInput(Diagnostic(at, cause, fix))
