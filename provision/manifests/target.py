"""What manifests need to know of an environment."""

from msgspec import Struct


class Target(Struct, frozen=True):
    servers: tuple[str, ...] = ("nats://127.0.0.1:4222",)  # As the sidecars reach them.
    namespace: str = "default"
    replicas: int = 1  # Of each stream.
    ca: str | None = None  # The certificate, in PEM, of the private authority that signed the servers' own.
