"""NATS access from one policy file: compile it, prove it, deploy it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from provision.api import CompiledPolicy, load
    from provision.diagnostics import BadInput, ProvisionError, Refused, Unreachable

__all__ = ["BadInput", "CompiledPolicy", "ProvisionError", "Refused", "Unreachable", "load"]


def __getattr__(name: str) -> Any:
    """Imported on first use, since every command starts by importing this package."""
    if name not in __all__:
        raise AttributeError(f"module 'provision' has no attribute {name!r}")
    return getattr(
        import_module("provision.api" if name in ("CompiledPolicy", "load") else "provision.diagnostics"), name
    )
