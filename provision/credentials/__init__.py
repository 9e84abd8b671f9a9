"""Keys, JWTs and creds files, all derived from one seed. Nothing here reads a clock, a file or a socket."""

from provision.credentials.issuer import ExistingOperator, Issuer
from provision.credentials.keys import Key, new_seed
from provision.credentials.ledger import Generations, Ledger, Lineage
from provision.credentials.login import Login
from provision.credentials.spec import SYSTEM, AccountSpec, account_specs

__all__ = [
    "SYSTEM",
    "AccountSpec",
    "ExistingOperator",
    "Generations",
    "Issuer",
    "Key",
    "Ledger",
    "Lineage",
    "Login",
    "account_specs",
    "new_seed",
]
