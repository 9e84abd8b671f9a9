"""What a client logs in with, and the creds file that holds it."""

import re
from base64 import b64encode

from msgspec import Struct

from provision.credentials import jwt
from provision.credentials.keys import Key

_BLOCK = re.compile(r"-{3,}[^\n]*-{3,}\s*\n\s*([\w.=-]+)\s*\n\s*-{3,}")


class Login(Struct, frozen=True):
    jwt: str
    seed: str

    @staticmethod
    def from_creds(text: str) -> "Login":
        """Raises ValueError, which never quotes the text."""
        blocks = _BLOCK.findall(text)
        if len(blocks) != 2:
            raise ValueError("it is not a creds file, which holds a user JWT and a seed")
        if jwt.decode(blocks[0]).get("sub") != Key.from_seed(blocks[1]).public:
            raise ValueError("its seed does not belong to its JWT")
        return Login(*blocks)

    @property
    def creds(self) -> str:
        return (
            f"-----BEGIN NATS USER JWT-----\n{self.jwt}\n------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{self.seed}\n------END USER NKEY SEED------\n"
        )

    def answer(self, nonce: str) -> bytes:
        """The proof of the seed that a server asks for."""
        return b64encode(Key.from_seed(self.seed).sign(nonce.encode()))

    def __repr__(self) -> str:
        return "<Login>"
