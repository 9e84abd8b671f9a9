"""A folder of generated files. It knows which of them it wrote, writes each atomically, and leaves the rest alone."""

import errno
import fcntl
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import msgspec

from provision.diagnostics import BadInput, Diagnostic, ProvisionError, Span, listing
from provision.layout.forked import in_two_processes

INDEX = ".provision-files.json"
_PARTIAL = ".provision-partial"
_FORMAT = 1
_BUFFER = 1 << 16
_WORTH_A_FORK = 500  # Files.
_FIXES = {errno.ENOSPC: "free some space", errno.EDQUOT: "free some space"}


class File(NamedTuple):
    """`make` gets the text that is there, if any. It is not called while `source`, and the file, stay the same."""

    path: str
    source: bytes | None  # All that the text depends on. None if that includes the time.
    make: Callable[[str | None], str | Iterator[str]]
    secret: bool = False
    long: bool = False  # Too long to hold: `make` gets no old text, and gives the new one in parts.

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


class _Job(NamedTuple):
    file: File
    digest: str
    status: os.stat_result | None
    exposed: bool  # A secret that others can read.
    known: _Entry | None


_Done = tuple[str, _Entry, bool]  # A path, its new entry, and whether it was written.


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

    def names(self, folder: str) -> set[str]:
        with suppress(FileNotFoundError):
            return set(os.listdir(self.root / folder))  # noqa: PTH208 - A Path for each would take ten times as long.
        return set()

    def lines(self, path: str) -> Iterator[str]:
        with suppress(FileNotFoundError), (self.root / path).open(encoding="utf-8", errors="replace") as file:
            yield from file

    def write(
        self, path: str, text: str | Iterator[str], *, secret: bool = False, durable: bool = False
    ) -> os.stat_result:
        parent, partial = path.rpartition("/")[0], _partial(path)
        descriptor = self._create(partial, parent, secret)
        try:
            with os.fdopen(descriptor, "wb", _BUFFER) as file:
                file.writelines(map(str.encode, _parts(text)))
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
            (self.root / parent).mkdir(0o700 if secret else 0o777, parents=True, exist_ok=True)
        except FileExistsError:  # Left by a run that was killed.
            os.unlink(partial, dir_fd=self._at)
        return create()

    def sync(self, files: Sequence[File], *, may_fork: bool = False) -> Written:
        """Makes these the only files of ours. Those at the root are made last, and may read the others."""
        known, result = self._index(), Written()
        if new := [file for file in files if file.path not in known]:
            known |= self._adopt(new)
            # Claimed first, so that a run that is cut short leaves nothing that the next takes for someone else's.
            self._save(dict.fromkeys([file.path for file in new], _Entry()) | known)
        entries = dict(known)
        groups: dict[str, list[_Job]] = defaultdict(list)
        for job in self._out_of_date(files, known):
            groups[job.file.path[: job.file.path.find("/") + 1]].append(job)
        at_root = groups.pop("", [])
        done = self._refresh_folders(list(groups.values()), may_fork) + self._refresh(at_root)
        for path, entry, written in done:
            entries[path] = entry
            result.written += [path] * written
        result.unchanged = len(files) - len(result.written)
        for path in sorted(known.keys() - {file.path for file in files}):
            self._remove(_partial(path))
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

    def _out_of_date(self, files: Sequence[File], known: dict[str, _Entry]) -> Iterator[_Job]:
        for file in files:
            digest = _digest(file)
            status = self._status(file.path) if file.path in known else None
            exposed = bool(status and file.secret and status.st_mode & 0o077)
            if not status or not file.source or exposed or known[file.path] != _entry(digest, status):
                yield _Job(file, digest, status, exposed, known.get(file.path))

    def _refresh_folders(self, folders: list[list[_Job]], may_fork: bool) -> list[_Done]:
        jobs = [job for folder in folders for job in folder]
        if not may_fork or len(jobs) < _WORTH_A_FORK:
            return self._refresh(jobs)
        # Half of each folder for each process, since an account costs far more than a manifest.
        first, second = in_two_processes(
            lambda: self._refresh(job for folder in folders for job in folder[: len(folder) // 2]),
            lambda: self._refresh(job for folder in folders for job in folder[len(folder) // 2 :]),
        )
        return first + second

    def _refresh(self, jobs: Iterable[_Job]) -> list[_Done]:
        done: list[_Done] = []
        for file, digest, status, exposed, known in jobs:
            old = self.read(file.path) if status and not file.long else None
            if (text := file.make(old)) != old or exposed or not status:
                done.append((file.path, _entry(digest, self.write(file.path, text, secret=file.secret)), True))
            elif not known or known.digest != digest:
                done.append((file.path, _entry(digest, status), False))
        return done

    def _adopt(self, files: Sequence[File]) -> dict[str, _Entry]:
        """Those that are there already. Each must be just what we would write."""
        tops = self.names("")
        there = [(f, status) for f in files if f.path.partition("/")[0] in tops and (status := self._status(f.path))]
        if foreign := [file.path for file, _ in there if not self._is_as_made(file)]:
            cause = f"these files are in the way, and were not written by provision: {listing(foreign)}"
            raise BadInput(Diagnostic(Span(str(self.root)), cause, "move them, or name another folder"))
        return {file.path: _entry(_digest(file), status) for file, status in there}

    def _is_as_made(self, file: File) -> bool:
        old = self.read(file.path)
        return "".join(_parts(file.make(old))) == old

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
        # Sorted here, since msgspec's own `order` takes ten times as long.
        self.write(INDEX, msgspec.json.encode(_Index(files=dict(sorted(entries.items())))).decode())


def _digest(file: File) -> str:
    return sha256(file.source).hexdigest()[:24] if file.source else "-"


def _partial(path: str) -> str:
    parent, slash, name = path.rpartition("/")
    return f"{parent}{slash}.{name}{_PARTIAL}"


def _parts(text: str | Iterator[str]) -> Iterable[str]:
    return [text] if isinstance(text, str) else text


def _entry(digest: str, status: os.stat_result) -> _Entry:
    return _Entry(digest, status.st_size, status.st_mtime_ns)
