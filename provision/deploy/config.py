"""Reads a stack's settings, and finds every fault in them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from provision.deploy.settings import FIELDS, Config
from provision.diagnostics import BadInput, Diagnostic, Span, nearest
from provision.policy.units import parse_duration, parse_size
from provision.subjects import Malformed

SECRETS = ("signingKey", "systemCreds")
_URL = re.compile(r"(nats|tls)://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def fault(stack: str, cause: str, fix: str) -> Diagnostic:
    return Diagnostic(Span(f"Pulumi.{stack}.yaml"), cause, fix)


def read_config(stack: str, inputs: Mapping[str, Any], encrypted: Collection[str]) -> Config:
    """`encrypted` names the inputs that came as secrets. Raises BadInput with every fault."""
    faults = [
        fault(stack, f"there is no setting {key!r}", nearest(key, FIELDS, "remove it"))
        for key in inputs.keys() - FIELDS.keys()
    ]
    try:
        config = msgspec.convert(
            {"out": f"../out/{stack}", **{k: v for k, v in inputs.items() if v != ""}}, Config, strict=False
        )
    except msgspec.ValidationError as error:
        raise BadInput(*faults, fault(stack, str(error), "see the settings in docs/environments.md")) from None
    faults += [fault(stack, cause, fix) for cause, fix in _faults(config)]
    faults += [
        fault(stack, f"`{key}` is not encrypted", f"set it with `pulumi config set --secret {key}`")
        for key in SECRETS
        if inputs.get(key) and key not in encrypted
    ]
    if faults:
        raise BadInput(*faults)
    return config


def _faults(config: Config) -> Iterator[tuple[str, str]]:
    amounts: dict[str, tuple[str, Callable[[str], object]]] = {
        "storage": (config.storage, parse_size),
        "credentialLifetime": (config.credential_lifetime, parse_duration),
    }
    for key, (text, parse) in amounts.items():
        try:
            _ = text and parse(text)
        except Malformed as error:
            yield f"`{key}` {error.cause}", error.fix
    for key, urls in (("servers", config.servers), ("clientServers", config.client_servers)):
        if not all(map(_URL.fullmatch, urls)):  # Not quoted: it may hold a password.
            yield f"an entry of `{key}` is not a server's address", "write each as tls://HOST:PORT or nats://HOST:PORT"
    if not 1 <= config.replicas <= 5:
        yield f"`replicas` is {config.replicas}, and NATS keeps 1 to 5", "write 3 for a cluster, or 1"
    if not 0 <= config.port < 1 << 16:
        yield f"`port` is {config.port}, which is no port", "leave it out, and a free one is taken"
    if not _NAMESPACE.fullmatch(config.namespace):
        yield f"`namespace` {config.namespace!r} is not a Kubernetes name", "use lower-case letters, digits and dashes"
    if bool(config.signing_key) != bool(config.system_creds):
        yield "an existing operator needs both `signingKey` and `systemCreds`", "set the other one too"
    if config.local and (config.servers or config.ca or config.signing_key or config.replicas > 1):
        cause = "a `local` stack runs one server of its own, without TLS"
        yield cause, "remove `servers`, `ca`, `replicas` and `signingKey`, or remove `local`"
    if config.port and not config.local:
        yield "`port` is for a `local` stack's own server", "write the port in `servers`"


def read_ca(stack: str, config: Config) -> str | None:
    """The certificates alone, since the text goes into manifests and a PEM file may hold a key too."""
    if not config.ca:
        return None
    fix = "give the path of the authority's certificate, in PEM, from the folder of Pulumi.yaml"
    try:
        text = Path(config.ca).read_text(encoding="ascii", errors="replace")
    except (OSError, ValueError) as error:
        cause = f"`ca` cannot be read: {getattr(error, 'strerror', error)}"
        raise BadInput(fault(stack, cause, fix)) from None
    if not (found := re.findall(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", text, re.ASCII)):
        raise BadInput(fault(stack, f"`ca` names {config.ca}, which holds no certificate", fix))
    return "\n".join(found) + "\n"


def check_config_keys(project: str, stack: str, keys: Collection[str]) -> None:
    """Pulumi accepts any key in a stack's file. A YAML program can read only those that Pulumi.yaml declares."""
    import yaml

    try:
        program = yaml.load(Path("Pulumi.yaml").read_bytes(), yaml.CSafeLoader)
    except FileNotFoundError:
        return
    runtime = program.get("runtime")
    if (runtime.get("name") if isinstance(runtime, dict) else runtime) != "yaml" or program.get("main"):
        return
    declared = {key.removeprefix(f"{project}:") for key in program.get("config") or ()}
    faults = []
    for key in keys:
        space, _, name = key.partition(":")
        if space == project and name not in declared:
            fix = nearest(name, declared, "declare it under `config` in Pulumi.yaml")
            faults.append(fault(stack, f"there is no setting {name!r}", fix))
        elif space != project and (space == "provision" or (name in FIELDS and get_close_matches(space, [project]))):
            faults.append(fault(stack, f"nothing reads {key!r}", f"write '{project}:{name}'"))
    if faults:
        raise BadInput(*faults)
