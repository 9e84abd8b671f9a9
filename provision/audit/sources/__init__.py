"""Finds the files of a set-up, tells their kinds apart, and reads them into one Setup."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from provision.audit.conf import Value, read_config
from provision.audit.setup import Setup
from provision.audit.sources.config import read_server
from provision.audit.sources.dapr import read_components
from provision.audit.sources.operator import read_operators
from provision.audit.sources.streams import add_streams, is_stream
from provision.audit.sources.tokens import Tokens, holds_token
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.textfile import read_text

_KNOWN_SUFFIXES = (".conf", ".jwt", ".creds", ".yaml", ".yml", ".json")
_PASSED_OVER = frozenset({".git", ".venv", "node_modules", ".pulumi"})


def read_setup(paths: Iterable[Path], now: float) -> Setup:
    setup, tokens = Setup(), Tokens()
    configs: dict[Path, Value] = {}
    included: set[Path] = set()
    streams: list[tuple[Path, str]] = []
    paths, components = list(paths), 0
    for path, is_named in _files(paths):
        text = read_text(path)
        if path.suffix in (".jwt", ".creds") or (path.suffix != ".conf" and holds_token(text)):
            tokens.add_file(path, text)
        elif path.suffix in (".yaml", ".yml"):
            components += read_components(path, text, setup, tokens)
        elif path.suffix == ".json" and is_stream(text):
            streams.append((path, text))
        elif is_named or path.suffix == ".conf":
            configs[path.resolve()], parts = read_config(path, text)
            included |= parts
    for path, config in configs.items():
        if path not in included:
            if not config.data:
                raise config.error("this config sets nothing", "check that it is the right file, and saved whole")
            read_server(config, setup, tokens)
    if not (configs or components or tokens.found):
        fix = "name a nats-server config, an nsc store, JWT or creds files, or a Dapr pubsub.jetstream component"
        raise BadInput(Diagnostic(Span(str(paths[0])), "there is no NATS set-up here", fix))
    read_operators(tokens, setup, now)
    add_streams(streams, setup)
    return setup


def _files(paths: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file once, and whether it was named itself."""
    found: dict[str, tuple[Path, bool]] = {}
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long.
            found[os.path.realpath(path)] = path, True
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(set(folders) - _PASSED_OVER)
            for file in (Path(folder, name) for name in sorted(names) if name.endswith(_KNOWN_SUFFIXES)):
                if file.is_file():
                    found.setdefault(os.path.realpath(file), (file, False))
    yield from found.values()
