"""A deployed stack, opened from the project's root through the Pulumi command."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from provision.broker import Endpoint
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring, check_change
from provision.deploy.record import ACCESS, KEY_CHANGE, KEYS, Properties, unseal
from provision.deploy.release import KeyChange, Release
from provision.deploy.resources import AccessRecord, KeysRecord, fingerprint
from provision.diagnostics import ProvisionError, Unreachable

_NAME = re.compile(r"\w[\w./-]*")
_PASSPHRASE = "PULUMI_CONFIG_PASSPHRASE"
_FIXES = {
    "passphrase": f"set {_PASSPHRASE} to the stack's passphrase",
    "no stack named": "deploy it first, or log in to the backend that has its state",
    "no space left": "free some space, then run `pulumi cancel` and `pulumi up`",
    "unexpected end of JSON": "a full disk or a kill may have left an empty lock; run `pulumi cancel` and `pulumi up`",
    "locked": "wait for the other run to end; if it was killed, run `pulumi cancel` and `pulumi up`",
}


class _Resource(msgspec.Struct):
    urn: str
    type: str
    parent: str = ""
    inputs: Properties = {}
    outputs: Properties = {}


class _Deployment(msgspec.Struct, frozen=True):
    resources: list[_Resource] = []


class _Export(msgspec.Struct):
    deployment: _Deployment = _Deployment()


class DeployedStack:
    """`release` is what the last finished `pulumi up` deployed, whatever the working copy says now."""

    def __init__(self, name: str, root: Path = Path()) -> None:
        if not _NAME.fullmatch(name):
            raise ProvisionError(f"{name!r} is not a stack's name\n  fix: write one such as local or prod")
        self.name, self.home = name, _project_folder(root)
        self._read()

    def _read(self) -> None:
        exported = msgspec.json.decode(self._pulumi("stack", "export", "--show-secrets"), type=_Export)
        resources = exported.deployment.resources
        accesses = [each for each in resources if each.type == ACCESS]
        if len(accesses) != 1:
            cause = "holds several deployments" if accesses else "has no finished deployment"
            fix = "give each a stack of its own" if accesses else f"run `pulumi up --stack {self.name}` in {self.home}"
            raise ProvisionError(f"the stack {self.name} {cause}\n  fix: {fix}")
        self._keys = next(each for each in resources if each.type == KEYS and each.parent == accesses[0].parent)
        self.release = replace(unseal(accesses[0].inputs, AccessRecord).release, change=None)
        self.environment = Environment(self.release.site, unseal(self._keys.outputs, Keyring), str(self.home))

    @property
    def endpoint(self) -> Endpoint:
        if endpoint := self.environment.endpoint:
            return endpoint
        if self.release.site.config.local:
            raise Unreachable(
                f"the server of the stack {self.name} is not running\n  fix: run `pulumi up`, which starts it"
            )
        raise Unreachable(f"the stack {self.name} names no server\n  fix: set `servers`, and run `pulumi up`")

    def with_policy(self, path: str) -> Release:
        """The release that this policy would be here."""
        site = self.release.site
        return Release.read(replace(site, config=replace(site.config, policy=path)))

    def change_keys(self, change: KeyChange) -> list[str]:
        """An update of the component and what depends on it, under Pulumi's lock. Returns its warnings."""
        check_change(self.environment.keyring.ledger, self.release, change)
        record = KeysRecord(replace(self.release, change=change), fingerprint(self._keys.inputs))
        with tempfile.NamedTemporaryFile() as file:  # Only its owner can read it.
            file.write(msgspec.json.encode(record))
            file.flush()
            targets = ("--target", self._keys.parent, "--target-dependents")
            message = ("--message", f"provision: {change.action} {change.account or 'operator'}")
            said = self._pulumi("up", "--yes", "--skip-preview", *targets, *message, **{KEY_CHANGE: file.name})
        self._read()
        return list(dict.fromkeys(re.findall(r"^ +warning: (.+)", said, re.MULTILINE)))

    def _pulumi(self, *arguments: str, **variables: str) -> str:
        if not (program := shutil.which("pulumi")):
            raise Unreachable("pulumi is not on PATH\n  fix: install it: https://www.pulumi.com/docs/install/")
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
        variables = {**os.environ, **variables, "PATH": path, "PULUMI_SKIP_UPDATE_CHECK": "true"}
        variables["PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER"] = "true"
        if self.name == "local" and f"{_PASSPHRASE}_FILE" not in variables:
            variables.setdefault(_PASSPHRASE, "")  # As `make up` does.
        command = [
            str(Path(program).absolute()),
            *arguments,
            "--stack",
            self.name,
            "--non-interactive",
            "--color",
            "never",
        ]
        done = subprocess.run(command, cwd=self.home, env=variables, capture_output=True, text=True)
        if done.returncode:
            # Never the output of an export, which holds the keys.
            shown = (
                done.stdout.partition("\nDiagnostics:\n")[2].partition("\nResources:\n")[0] if "up" in arguments else ""
            )
            said = "\n".join(filter(None, [shown.rstrip(), done.stderr.strip()]))
            fix = next((f"\n  fix: {fix}" for word, fix in _FIXES.items() if word in said), "")
            raise Unreachable(f"pulumi {arguments[0]} failed on the stack {self.name}:\n{said}{fix}")
        return done.stdout


def _project_folder(root: Path) -> Path:
    for folder in (root / "stacks", root):
        if (folder / "Pulumi.yaml").is_file():
            return folder
    raise ProvisionError("there is no stacks/Pulumi.yaml here\n  fix: run it from the project's root")
