"""The folder that `render`, `dev` and `pulumi up` write."""

import time
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from provision.credentials import Issuer, Ledger, jwt
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.layout.files import Files, Settings
from provision.layout.folder import File, Folder, Written
from provision.layout.keystore import KEYS, KeyStore, open_keys, save_keys
from provision.plan import Plan

__all__ = ["File", "Settings", "Written", "render", "stored_issuer", "write_layout"]

_DEFAULTS = Settings()
_SELF_CONTAINED = Settings(preload=True)


def write_layout(
    plan: Plan,
    out: Path,
    issuer: Issuer,
    settings: Settings = _DEFAULTS,
    *,
    extra: Iterable[File] = (),
    now: int | None = None,
) -> Written:
    """All but `keys/`, for a caller that keeps the seed itself. `extra` files are kept and removed like the rest."""
    with Folder.locked(out) as folder:
        return folder.sync([*Files(folder, plan, issuer, settings, now or int(time.time())), *extra])


def render(
    plan: Plan, out: Path, settings: Settings = _SELF_CONTAINED, *, ledger: Ledger | None = None, may_fork: bool = False
) -> Written:
    """The whole layout, with the keys that `out` holds. `ledger` replaces the stored one, as after an `apply`.

    `may_fork` lets a large layout use a second core. It is for a process with no other thread.
    """
    now = int(time.time())
    with Folder.locked(out) as folder:
        keys = _own_keys(folder)
        keys = replace(keys, ledger=(ledger or keys.ledger).following(plan.cohort_of, now))
        save_keys(folder, keys)
        return folder.sync(list(Files(folder, plan, Issuer(keys.seed, keys.ledger), settings, now)), may_fork=may_fork)


def stored_issuer(out: Path) -> Issuer:
    """The issuer whose keys `out` holds. A new folder is given keys."""
    with Folder.locked(out) as folder:
        keys = _own_keys(folder)
        save_keys(folder, keys)
        return Issuer(keys.seed, keys.ledger)


def _own_keys(folder: Folder) -> KeyStore:
    keys = open_keys(folder)
    try:
        operator = jwt.decode(folder.read("operator.jwt") or "").get("sub")
    except jwt.BadToken:
        return keys
    if operator != Issuer(keys.seed).operator_key.public:
        cause = "these keys are not the ones that made this folder"
        raise BadInput(Diagnostic(Span(str(folder.root / KEYS)), cause, "restore its own, or name an empty folder"))
    return keys
