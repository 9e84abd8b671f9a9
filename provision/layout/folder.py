"""A folder of generated files. It knows which of them it wrote, writes each atomically, and leaves the rest alone."""

import errno
import fcntl
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import msgspec

from provision.diagnostics import BadInput, Diagnostic, ProvisionError, Span, listing

INDEX = ".provision-files.json"
_PARTIAL = ".provision-partial"
_FORMAT = 1
_FIXES = {errno.ENOSPC: "free some space", errno.EDQUOT: "free some space"}


class File(NamedTuple):
    """`make` gets the text that is there, if any. It is not called while `source`, and the file, stay the same."""

    path: str
    source: bytes | None  # All that the text depends on. None if that includes the time.
    make: Callable[[str | None], str]
    secret: bool = False

    @staticmethod
    def of(path: str, text: str, secret: bool = False) -> "File":
        return File(path, text.encode(), lambda _: text, secret)


class Written(msgspec.Struct):
    written: list[str] = []
    removed: list[str] = []
    unchanged: int = 0


class _Entry(msgspec.Struct, frozen=True, array_like=True):
    digest: str = ""
    size: int = 0
    modified: int = 0


class _Index(msgspec.Struct):
    format: int = _FORMAT
    files: dict[str, _Entry] = {}


class Folder:
    """Paths are relative, with slashes. This is a hot path, so it calls `os` with strings."""

    def __init__(self, root: Path, descriptor: int) -> None:
        self.root = root
        self._at = descriptor

    @staticmethod
    @contextmanager
    def locked(root: Path) -> Iterator["Folder"]:
        try:
            root.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield Folder(root, descriptor)
            finally:
                os.close(descriptor)
        except BlockingIOError:
            raise ProvisionError(f"another run is writing to {root}\n  fix: wait until it ends") from None
        except OSError as error:
            fix = _FIXES.get(error.errno or 0, "name a folder that you can write to")
            cause = f"cannot write here: {error.strerror}. No file is half written, but some may be out of date"
            raise BadInput(Diagnostic(Span(str(root)), cause, f"{fix}, and run it again")) from error

    def read(self, path: str) -> str | None:
        try:
            with os.fdopen(os.open(path, os.O_RDONLY, dir_fd=self._at), "rb", buffering=0) as file:
                return file.read().decode(errors="replace")
        except FileNotFoundError:
            return None

    def write(self, path: str, text: str, *, secret: bool = False, durable: bool = False) -> os.stat_result:
        parent = path.rpartition("/")[0]
        partial = f"{parent}/{_PARTIAL}" if parent else _PARTIAL
        descriptor = self._create(partial, parent, secret)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(text.encode())
                file.flush()
                if durable:
                    os.fsync(descriptor)
                status = os.fstat(descriptor)
            os.replace(partial, path, src_dir_fd=self._at, dst_dir_fd=self._at)
        except BaseException:
            self._remove(partial)
            raise
        if durable:
            folder = os.open(parent or ".", os.O_RDONLY, dir_fd=self._at)
            os.fsync(folder)
            os.close(folder)
        return status

    def _create(self, partial: str, parent: str, secret: bool) -> int:
        def create() -> int:
            return os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if secret else 0o666, dir_fd=self._at)

        try:
            return create()
        except FileNotFoundError:
            (self.root / parent).mkdir(0o700 if secret else 0o777, parents=True)
        except FileExistsError:  # Left by a run that was killed.
            os.unlink(partial, dir_fd=self._at)
        return create()

    def sync(self, files: Sequence[File]) -> Written:
        """Makes these the only files of ours. Those at the root are made last, and may read the others."""
        known, result = self._index(), Written()
        if new := [file for file in files if file.path not in known]:
            adopted = self._adopt(new)
            # Claimed first, so that a run that is cut short leaves nothing that the next takes for someone else's.
            self._save(known | dict.fromkeys([file.path for file in new], _Entry()))
            known |= dict.fromkeys(adopted, _Entry())
        entries = dict(known)
        groups: dict[str, list[File]] = defaultdict(list)
        for file in files:
            groups[file.path[: file.path.find("/") + 1]].append(file)
        at_root = groups.pop("", [])
        # Signing and writing both release the interpreter's lock.
        with ThreadPoolExecutor(2) as pool:
            for written in pool.map(lambda group: self._refresh(group, entries), groups.values()):
                result.written += written
        result.written += self._refresh(at_root, entries)
        result.unchanged = len(files) - len(result.written)
        for path in sorted(known.keys() - {file.path for file in files}):
            self._remove(path)
            result.removed.append(path)
            del entries[path]
        if entries != known:
            self._save(entries)
        return result

    def clear(self) -> None:
        """Removes every file of ours."""
        self.sync([])
        self._remove(INDEX)

    def _refresh(self, files: Sequence[File], entries: dict[str, _Entry]) -> list[str]:
        written = []
        for file in files:
            digest = blake2b(file.source, digest_size=12).hexdigest() if file.source else "-"
            status = self._status(file.path) if file.path in entries else None
            exposed = status and file.secret and status.st_mode & 0o077
            if status and file.source and not exposed and entries[file.path] == _entry(digest, status):
                continue
            old = self.read(file.path) if status else None
            if (text := file.make(old)) != old or exposed or not status:
                entries[file.path] = _entry(digest, self.write(file.path, text, secret=file.secret))
                written.append(file.path)
            elif entries[file.path].digest != digest:
                entries[file.path] = _entry(digest, status)
        return written

    def _adopt(self, files: Sequence[File]) -> list[str]:
        """Those that are there already. Each must be just what we would write."""
        tops = {path.name for path in self.root.iterdir()}
        there = [file for file in files if file.path.partition("/")[0] in tops and self._status(file.path)]
        if foreign := [file.path for file in there if file.make(old := self.read(file.path)) != old]:
            cause = f"these files are in the way, and were not written by provision: {listing(foreign)}"
            raise BadInput(Diagnostic(Span(str(self.root)), cause, "move them, or name another folder"))
        return [file.path for file in there]

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(path, dir_fd=self._at)
        except FileNotFoundError:
            return None

    def _remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path, dir_fd=self._at)
        with suppress(OSError):  # Stops at the first folder that is not empty.
            while path := path.rpartition("/")[0]:
                os.rmdir(path, dir_fd=self._at)

    def _index(self) -> dict[str, _Entry]:
        try:
            index = msgspec.json.decode(self.read(INDEX) or "{}", type=_Index)
            if index.format == _FORMAT and not any(path.startswith("/") or "../" in path for path in index.files):
                return index.files
        except msgspec.DecodeError:
            pass
        cause = "this list of the files that provision wrote is damaged, or is from a later release"
        raise BadInput(Diagnostic(Span(str(self.root / INDEX)), cause, "upgrade nats-provision, or delete the list"))

    def _save(self, entries: dict[str, _Entry]) -> None:
        self.write(INDEX, msgspec.json.encode(_Index(files=entries), order="deterministic").decode())


def _entry(digest: str, status: os.stat_result) -> _Entry:
    return _Entry(digest, status.st_size, status.st_mtime_ns)
