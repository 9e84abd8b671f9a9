"""Finds the files of a policy by following `include`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from provision.diagnostics import BadInput, Diagnostic, Span
from provision.policy.document import MOST_BYTES, Document, Place
from provision.policy.records import PolicyFile, as_tuple
from provision.policy.shape import fit

MOST_INCLUDE_DEPTH = 32
# Gives the name to show for a path, and its content. It raises OSError if there is no such file.
Fetch = Callable[[str], tuple[str, bytes]]


class File(NamedTuple):
    place: Place
    content: bytes
    record: PolicyFile
    includes: frozenset[str]


def from_disk(path: str) -> tuple[str, bytes]:
    with Path(path).open("rb") as file:
        return path, file.read(MOST_BYTES + 1)


class FileReader:
    """Reads each file once, however many others include it."""

    def __init__(self, fetch: Fetch, faults: list[Diagnostic]) -> None:
        self.fetch, self.faults = fetch, faults
        self.files: dict[str, File] = {}

    def read(self, path: str, chain: tuple[str, ...] = (), wanted_at: Span | None = None) -> File:
        if path in self.files:
            return self.files[path]
        try:
            name, content = self.fetch(path)
        except (OSError, ValueError) as error:
            cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
            fix = "write the path relative to this file" if wanted_at else "give the path of a YAML file"
            raise BadInput(Diagnostic(wanted_at or Span(path), cause, fix)) from None
        place = Place(Document(name, content))
        self.faults += place.document.faults
        record = fit(place, PolicyFile, self.faults)
        includes = {name}
        for number, written in enumerate(as_tuple(record.include)):
            target = os.path.normpath(Path(path).parent / written)
            includes |= self._include(target, (*chain, os.path.normpath(path)), place / "include" / number)
        self.files[path] = File(place, content, record, frozenset(includes))
        return self.files[path]

    def _include(self, path: str, chain: tuple[str, ...], place: Place) -> frozenset[str]:
        if path in chain:
            cycle = " -> ".join((*chain[chain.index(path) :], path))
            raise BadInput(place.fault(f"these files include each other in a cycle: {cycle}", "remove this include"))
        if len(chain) > MOST_INCLUDE_DEPTH:
            cause = f"includes are nested more than {MOST_INCLUDE_DEPTH} deep"
            raise BadInput(place.fault(cause, "include the files from the main one"))
        return self.read(path, chain, place.span).includes
