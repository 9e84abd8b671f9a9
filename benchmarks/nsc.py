"""The peer of `render`: nsc, making the accounts of a Plan in a store of its own."""

import os
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.measure import timed
from provision.credentials import jwt
from provision.credentials.spec import server_target
from provision.plan import Import, Permission, Plan, Service

_OPERATOR = "bench"


class Store:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self._keys: dict[str, str] = {}
        self._nsc("add", "operator", "--name", _OPERATOR)

    def _nsc(self, *arguments: str) -> None:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "NSC_NO_GITHUB_UPDATE": "1"}
        command = ["nsc", "--all-dirs", str(self.folder / "store"), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, env=environment)
        if done.returncode:
            raise RuntimeError(f"nsc {' '.join(arguments)} failed:\n{done.stderr}")

    def _claims(self, account: str) -> jwt.Claims:
        return jwt.decode((self.folder / "store" / _OPERATOR / "accounts" / account / f"{account}.jwt").read_text())

    def _imports(self, account: str) -> list[Import]:
        """nsc refuses to let an account import from itself, so it is spared those."""
        return [link for link in self.plan.accounts[account].imports if link.account != account]

    def add_account(self, name: str) -> None:
        """With its exports, unless it is there."""
        if name not in self._keys:
            self._nsc("add", "account", "--name", name)
            self._keys[name] = self._claims(name)["sub"]
            for export in self.plan.accounts[name].exports if name in self.plan.accounts else ():
                kind = ["--service"] * (export.kind == "service")
                self._nsc("add", "export", "-a", name, "--private", "--subject", export.subject, *kind)

    def seconds_each(self, services: Sequence[Service]) -> float:
        """For our layout. The accounts that the services import from are made first, and not counted."""
        for service in services:
            for link in self._imports(service.account):
                self.add_account(link.account)
        seconds = sum(timed(partial(self._add_service, service)) for service in services)
        for service in services:
            made = self._claims(service.account)["nats"]
            planned = {
                "imports": self._imports(service.account),
                "mappings": self.plan.accounts[service.account].mappings,
            }
            if any(len(made.get(part, ())) != len(entries) for part, entries in planned.items()):
                raise RuntimeError(f"nsc did not make {service.account} as planned")
        return seconds / len(services)

    def _add_service(self, service: Service) -> None:
        name, token = service.account, str(self.folder / "activation.jwt")
        self.add_account(name)
        self._nsc("edit", "signing-key", "-a", name, "--sk", "generate", "--role", "service", *_rights(service))
        for link in self._imports(name):
            grant = ("-a", link.account, "--subject", link.subject, "--target-account", self._keys[name])
            self._nsc("generate", "activation", *grant, "--output-file", token)
            self._nsc("add", "import", "-a", name, "--token", token, "--local-subject", link.local)
            Path(token).unlink()
        for mapping in self.plan.accounts[name].mappings:
            self._nsc("add", "mapping", "-a", name, "--from", mapping.source, "--to", server_target(mapping))
        self._nsc("add", "user", "-a", name, "--name", name, "-K", "service")

    def seconds_each_in_one_account(self, services: Sequence[Service]) -> float:
        """For nsc's cheapest layout: a user with permissions for each service."""

        def add_users() -> None:
            for service in services:
                self._nsc("add", "user", "-a", "shared", "--name", service.name, *_rights(service))

        self.add_account("shared")
        return timed(add_users) / len(services)


def _rights(service: Service) -> list[str]:
    def flags(action: str, permission: Permission) -> list[str]:
        lists = {"allow": permission.allow, "deny": permission.deny}
        return [f"--{verb}-{action}={','.join(subjects)}" for verb, subjects in lists.items() if subjects]

    return flags("pub", service.publish) + flags("sub", service.subscribe)
