"""Renders the files under `templates/`. A template's suffix decides how every value in it is quoted."""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

_PACKAGE = Path(__file__).parent
# A wheel holds the folder inside the package, a checkout beside it.
FOLDER = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"

_NOT_PRINTABLE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_JSON_ESCAPE = re.compile(r"\\(?:u00(..)|.)")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&#@$!:]")


class Verbatim(str):
    """Text that is already in the output's language, such as a macro's result: `{{ row(x) | verbatim }}`."""


def _refuse(value: object) -> object:
    raise TypeError(f"{value} cannot be written as data")  # Formatting an undefined name raises its own error.


_json = json.JSONEncoder(ensure_ascii=False, default=_refuse).encode


def _yaml(value: object) -> str:
    return _NOT_PRINTABLE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", _json(value))


def _server_config(value: object) -> str:
    """JSON, except that nats-server spells control characters as bytes."""
    bytewise = {"\\b": "\\x08", "\\f": "\\x0c"}
    text = msgspec.json.encode(value, enc_hook=_refuse).decode()  # The fastest, and a config holds every JWT.
    return (
        _JSON_ESCAPE.sub(lambda m: f"\\x{m[1]}" if m[1] else bytewise.get(m[0], m[0]), text) if "\\" in text else text
    )


def _markdown(value: object) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).splitlines()))


def _shell(value: object) -> str:
    """An empty value stays bare, since `docker --env-file` would keep the quotes."""
    return shlex.quote(text) if (text := str(value)) else ""


_QUOTING: dict[str, Callable[[object], str]] = {
    ".yaml": _yaml,
    ".conf": _server_config,
    ".md": _markdown,
    ".env": _shell,
}


@cache
def _environment(suffix: str) -> Environment:
    quote = None if suffix == ".html" else _QUOTING[suffix]
    environment = Environment(
        loader=FileSystemLoader(FOLDER),
        undefined=StrictUndefined,
        autoescape=quote is None,
        finalize=quote and (lambda value: value if isinstance(value, Verbatim) else quote(value)),
        auto_reload=False,
        keep_trailing_newline=True,
        lstrip_blocks=True,
        trim_blocks=True,
    )
    environment.filters["verbatim"] = Verbatim
    return environment


@cache
def _template(name: str) -> Template:
    return _environment(PurePosixPath(name).suffix).get_template(f"{name}.j2")


def render(name: str, /, **values: Any) -> str:
    """`render("dapr/component.yaml", ...)` fills in `templates/dapr/component.yaml.j2`."""
    return _template(name).render(values)


class Filling(msgspec.Struct, dict=True):
    """A text that is not yet rendered, for a caller that may find that it has it already."""

    template: str
    values: dict[str, Any]

    @cached_property
    def text(self) -> str:
        return render(self.template, **self.values)


def render_in_parts(name: str, /, **values: Any) -> Iterator[str]:
    """For a text that is too long to hold."""
    return _template(name).generate(values)
