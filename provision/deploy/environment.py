"""A site with its keys: all that is needed to reach its broker, and to run the one that `local` has."""

from functools import cached_property
from pathlib import Path

from msgspec import Struct

from provision.broker import Discard, Endpoint, LocalServer
from provision.credentials import SYSTEM, AccountSpec, ExistingOperator, Issuer
from provision.deploy.keyring import Keyring
from provision.deploy.release import Site
from provision.manifests import Target


class Trust(Struct, frozen=True, rename="camel"):
    """What a server's config needs in order to admit this stack's accounts. None of it is secret."""

    operator_jwt: str
    system_account: str
    system_jwt: str


class Environment(Struct, frozen=True, dict=True):
    """Paths are relative to the folder of Pulumi.yaml, which is `home`."""

    site: Site
    keyring: Keyring
    home: str = "."

    @property
    def out(self) -> Path:
        return Path(self.home, self.site.config.out)

    @cached_property
    def issuer(self) -> Issuer:
        config, keys = self.site.config, self.keyring
        existing = ExistingOperator.parse(config.signing_key, config.system_creds) if config.signing_key else None
        return Issuer(keys.seed, keys.ledger, lifetime=keys.lifetime, issued=keys.issued, existing=existing)

    @property
    def trust(self) -> Trust:
        issuer, dated = self.issuer, self.keyring.dated
        system = issuer.account(AccountSpec(name=SYSTEM), dated)
        return Trust(issuer.operator(self.site.stack, dated), issuer.account_key(SYSTEM).public, system)

    @property
    def endpoint(self) -> Endpoint | None:
        """None if the stack names no server, or if its own is not running."""
        config = self.site.config
        if config.local:
            return Endpoint((url,)) if (url := LocalServer(self.out).url) else None
        return Endpoint(config.servers, self.site.ca) if config.servers else None

    @property
    def discard(self) -> Discard:
        how = f"add {{name!r}} to the list `discard` in Pulumi.{self.site.stack}.yaml for one run"
        return Discard(self.site.config.discard, how)

    @property
    def target(self) -> Target:
        config, endpoint = self.site.config, self.endpoint
        servers = config.client_servers or (endpoint or Target()).servers
        return Target(servers, config.namespace, config.replicas, self.site.ca)
