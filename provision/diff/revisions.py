"""Reads a policy, and all that it includes, as it was at a Git revision."""

import errno
import os
import subprocess
from pathlib import Path

from provision.diagnostics import BadInput, Diagnostic, Span, Unreachable
from provision.policy import Policy, read_policy


def split_revision(source: str) -> tuple[str, str | None]:
    """The path and the revision of `REV:path`. A file that has that very name wins."""
    revision, colon, path = source.partition(":")
    return (path, revision) if colon and not os.path.lexists(source) else (source, None)


def read_revision(path: str, revision: str) -> Policy:
    """As in Git, the path starts at the repository's top, unless it starts with `./` or `../`."""
    at = Span(f"{revision}:{path}")
    top = _git("rev-parse", "--show-toplevel")
    if top.returncode:
        cause = f"there is no such file, and Git cannot read a revision here: {os.fsdecode(top.stderr).strip()}"
        raise BadInput(Diagnostic(at, cause, "give the path of a file, or run this inside the repository"))
    tree = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}")
    if tree.returncode:
        fix = "check its spelling; a shallow clone needs `git fetch` first (in GitHub Actions, `fetch-depth: 0`)"
        raise BadInput(Diagnostic(at, f"the repository has no revision {revision!r}", fix))

    def fetch(name: str) -> tuple[str, bytes]:
        wanted = tree.stdout.strip() + b":" + os.fsencode(name)
        answer = b"" if b"\n" in wanted else _git("cat-file", "--batch", "--follow-symlinks", feed=wanted).stdout
        header, _, content = answer.partition(b"\n")
        if header.split()[1:2] != [b"blob"] or header.startswith(wanted):
            raise OSError(errno.ENOENT, f"revision {revision!r} has no such file")
        return f"{revision}:{name}", content[:-1]

    root = Path(os.fsdecode(top.stdout.rstrip(b"\n")))
    start = Path.cwd() if path.startswith(("./", "../")) else root
    return read_policy(os.path.relpath(start / path, root), fetch)


def _git(*arguments: str, feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], input=feed + b"\n", capture_output=True, check=False)
    except FileNotFoundError:
        raise Unreachable("git is not on PATH, and REV:path needs it\n  fix: install Git, or give two paths") from None
