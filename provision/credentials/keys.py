"""NKeys: Ed25519 keys in NATS's spelling, and their derivation from one seed."""

import base64
import hashlib
import secrets
from binascii import crc_hqx

import nkeys
from nacl.bindings import crypto_sign, crypto_sign_seed_keypair

OPERATOR: int = nkeys.PREFIX_BYTE_OPERATOR
ACCOUNT: int = nkeys.PREFIX_BYTE_ACCOUNT
USER: int = nkeys.PREFIX_BYTE_USER
_SEED: int = nkeys.PREFIX_BYTE_SEED


class Key:
    """A key pair. Its `repr` shows the public half only."""

    __slots__ = ("_secret", "kind", "public")

    def __init__(self, kind: int, raw_seed: bytes) -> None:
        public, self._secret = crypto_sign_seed_keypair(raw_seed)
        self.kind = kind
        self.public = _spell(bytes([kind]) + public)

    @staticmethod
    def random(kind: int) -> "Key":
        return Key(kind, secrets.token_bytes(32))

    @staticmethod
    def derived(seed: bytes, kind: int, label: str) -> "Key":
        """Every deployed identity hangs on this formula and on the labels, so neither may ever change."""
        return Key(kind, hashlib.blake2b(label.encode(), key=seed, digest_size=32, person=b"nats-provision").digest())

    @staticmethod
    def from_seed(seed: str) -> "Key":
        """Raises ValueError, which never quotes the seed."""
        raw = _read(seed.strip())
        if len(raw) != 34 or raw[0] & 0xF8 != _SEED:
            raise ValueError("it is not an NKey seed")
        return Key((raw[0] & 7) << 5 | raw[1] >> 3, raw[2:])

    @property
    def seed(self) -> str:
        return _spell(bytes([_SEED | self.kind >> 5, (self.kind & 31) << 3]) + self._secret[:32])

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]

    def __repr__(self) -> str:
        return f"<Key {self.public}>"


def new_seed() -> str:
    """The one secret of an environment."""
    return secrets.token_hex(32)


def public_bytes(public: str) -> bytes:
    return _read(public)[1:]


# The nkeys package computes checksums in Python, at several times the cost of a signature, and never checks them.
def _spell(raw: bytes) -> str:
    return base64.b32encode(raw + crc_hqx(raw, 0).to_bytes(2, "little")).rstrip(b"=").decode()


def _read(text: str) -> bytes:
    raw = base64.b32decode(text + "=" * (-len(text) % 8))
    if crc_hqx(raw[:-2], 0).to_bytes(2, "little") != raw[-2:]:
        raise ValueError("the key's checksum is wrong")
    return raw[:-2]
