"""A new project: a small policy, its stacks, a test and a CI workflow."""

import os
from pathlib import Path

from provision.deploy.scaffold import PROGRAM, stack_files
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.templating import FOLDER

POLICY = "policies/shop.yaml"
_TEMPLATES = {
    POLICY: "shop.yaml",
    "tests/test_access.py": "test_access.py",
    ".github/workflows/access.yml": "workflow.yml",
    ".gitignore": "gitignore",
}
_OWN_IGNORE = "# Credentials, keys and Pulumi's state are written here.\n*\n!/.gitignore\n"


def start_project(root: Path) -> list[str]:
    """Returns the paths that it wrote. If another file is in the way of one, it writes none."""
    try:
        return _write(root, _missing(root))
    except OSError as error:
        at = Span(str(error.filename or root))
        raise BadInput(Diagnostic(at, f"cannot write here: {error.strerror}", "name another folder")) from None


def _missing(root: Path) -> dict[str, bytes]:
    texts = {path: (FOLDER / "init" / name).read_text(encoding="utf-8") for path, name in _TEMPLATES.items()}
    texts |= {f"stacks/{path}": text for path, text in stack_files(f"../{POLICY}").items()}
    files = {path: text.encode() for path, text in texts.items()}
    if _differs(root / ".gitignore", files[".gitignore"]):  # It stays, so the secrets' folder gets one of its own.
        del files[".gitignore"]
        files["out/.gitignore"] = _OWN_IGNORE.encode()
    taken = [root / path for path, content in files.items() if _differs(root / path, content)]
    taken += [root / up for path in files for up in Path(path).parents if (root / up).is_file()]
    if taken:
        cause, fix = "this file is in the way, so nothing was written", "move it, or name a new folder"
        raise BadInput(*(Diagnostic(Span(str(path)), cause, fix) for path in taken))
    return {path: content for path, content in files.items() if not (root / path).exists()}


def _differs(path: Path, content: bytes) -> bool:
    return os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content)


def _write(root: Path, files: dict[str, bytes]) -> list[str]:
    for path, content in files.items():
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(0o777 if path == f"stacks/{PROGRAM}" else 0o666, exist_ok=False)
        target.write_bytes(content)
    # The local stack's state holds its keys under an empty passphrase, and Pulumi would let everyone read it.
    (root / "out" / ".pulumi").mkdir(0o700, parents=True, exist_ok=True)
    return list(files)
