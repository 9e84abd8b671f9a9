"""`keys/`: the seed and the ledger, which are all the state that `render` and `dev` have."""

from typing import Annotated

import msgspec

from provision.credentials import Ledger, new_seed
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.layout.folder import INDEX, Folder

KEYS = "keys/keys.json"
FORMAT = 1


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class KeyStore(_Versioned, frozen=True):
    seed: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    ledger: Ledger = Ledger()

    def __repr__(self) -> str:
        return "<KeyStore>"


def open_keys(folder: Folder) -> KeyStore:
    """The folder's keys, or new ones if it never had any. New ones are not yet saved."""

    def fault(cause: str, fix: str) -> BadInput:
        return BadInput(Diagnostic(Span(str(folder.root / KEYS)), cause, fix))

    restore = "restore it from a backup, or name an empty folder to start afresh"
    if (text := folder.read(KEYS)) is None:
        if folder.read(INDEX) is not None or folder.read("operator.jwt") is not None:
            raise fault("the keys are missing, and new ones would lock out every credential issued here", restore)
        return KeyStore(FORMAT, new_seed())
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            raise fault(f"the keys are in format {version}, from a later release", "upgrade nats-provision")
        return msgspec.json.decode(text, type=KeyStore)
    except msgspec.DecodeError:
        raise fault("the keys are damaged", restore) from None


def save_keys(folder: Folder, keys: KeyStore) -> None:
    text = msgspec.json.format(msgspec.json.encode(keys)).decode() + "\n"
    if text != folder.read(KEYS) or (folder.root / KEYS).stat().st_mode & 0o077:
        folder.write(KEYS, text, secret=True, durable=True)
