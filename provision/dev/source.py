"""A policy on disk, with the files that it includes."""

from pathlib import Path

from provision.api import CompiledPolicy
from provision.policy import read_policy
from provision.policy.files import from_disk

_Stamp = tuple[int, int, int] | None


class Source:
    def __init__(self, path: str) -> None:
        self._path = path
        self._loaded: dict[str, _Stamp] = {}
        self._seen: dict[str, _Stamp] = {}

    def load(self) -> CompiledPolicy:
        """Whether or not it succeeds, every file that it looked for is watched from now on."""

        def fetch(path: str) -> tuple[str, bytes]:
            self._loaded[path] = _stamp(path)
            return from_disk(path)

        self._loaded = {}
        return CompiledPolicy(read_policy(self._path, fetch)).require_passing()

    def is_edited(self) -> bool:
        """Only once two looks agree: half of a file that is being saved can be a valid policy."""
        before, self._seen = self._seen, {path: _stamp(path) for path in self._loaded}
        return before == self._seen != self._loaded


def _stamp(path: str) -> _Stamp:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
