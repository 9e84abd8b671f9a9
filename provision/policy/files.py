"""Finds the files of a policy by following `include`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from provision.diagnostics import BadInput, Diagnostic, Span
from provision.policy.document import Document, Place, too_large
from provision.policy.faults import Faults
from provision.policy.records import PolicyFile, as_tuple
from provision.policy.shape import fit
from provision.textfile import MOST_BYTES, read_bytes

MOST_INCLUDE_DEPTH = 32
MOST_FILES = 20_000
# Gives the name to show for a path, and its content. It raises OSError if there is no such file.
Fetch = Callable[[str], tuple[str, bytes]]


class File(NamedTuple):
    place: Place
    content: bytes
    record: PolicyFile
    includes: tuple[str, ...]  # The names of the files that it includes itself.


def from_disk(path: str) -> tuple[str, bytes]:
    return path, read_bytes(path)


class FileReader:
    """Reads each file once, however many others include it. The limits hold for all of them together."""

    def __init__(self, fetch: Fetch, faults: Faults) -> None:
        self.fetch, self.faults = fetch, faults
        self.files: dict[str, File] = {}
        self._fetched: dict[str, tuple[str, bytes]] = {}
        self._bytes = self._aliased = 0

    def read(self, path: str, chain: tuple[str, ...] = ()) -> File:
        if path in self.files:
            return self.files[path]
        name, content = self._fetch(path, None)
        place = Place(Document(name, content, aliased=self._aliased))
        self._aliased = place.document.aliased
        self.faults.extend(place.document.faults)
        record = fit(place, PolicyFile, self.faults)
        chain = (*chain, os.path.normpath(path))
        targets = []
        for written, number in {text: number for number, text in enumerate(as_tuple(record.include))}.items():
            target = os.path.normpath(Path(path).parent / written)
            # All are fetched before any is parsed, so that a total past the limit is refused at once.
            self._include(target, chain, place / "include" / number)
            targets.append(target)
        includes = tuple(self.read(target, chain).place.document.name for target in targets)
        self.files[path] = File(place, content, record, includes)
        return self.files[path]

    def _include(self, path: str, chain: tuple[str, ...], place: Place) -> None:
        if path in chain:
            cycle = " -> ".join((*chain[chain.index(path) :], path))
            raise BadInput(place.fault(f"these files include each other in a cycle: {cycle}", "remove this include"))
        if len(chain) > MOST_INCLUDE_DEPTH:
            cause = f"includes are nested more than {MOST_INCLUDE_DEPTH} deep"
            raise BadInput(place.fault(cause, "include the files from the main one"))
        self._fetch(path, place)
        if self._bytes > MOST_BYTES:
            raise BadInput(too_large(place.span, "with this one, the policy's files are together"))
        if len(self._fetched) > MOST_FILES:
            raise BadInput(place.fault(f"the policy has more than {MOST_FILES:,} files", "join some of them"))

    def _fetch(self, path: str, included_at: Place | None) -> tuple[str, bytes]:
        if path not in self._fetched:
            try:
                self._fetched[path] = self.fetch(path)
            except (OSError, ValueError) as error:
                cause = f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
                if included_at:
                    fix = "name each file by its path from this one; a folder or a `*` is not expanded"
                    raise BadInput(included_at.fault(cause, fix)) from None
                raise BadInput(Diagnostic(Span(path), cause, "give the path of a YAML file")) from None
            self._bytes += len(self._fetched[path][1])
        return self._fetched[path]
