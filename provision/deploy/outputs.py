"""What a deployment hands over: the files in out/<stack>/, and the component's outputs."""

from functools import cached_property

import msgspec

from provision.credentials import Login
from provision.deploy.environment import Environment
from provision.deploy.record import Properties, secret
from provision.diagnostics import ProvisionError
from provision.layout import File, Settings, write_layout
from provision.layout.server_config import LOOPBACK
from provision.manifests import kubernetes_files, kubernetes_secret, pod_annotations
from provision.plan import Plan
from provision.templating import render

_RESOURCES = "kubernetes/resources.yaml"


class Outputs:
    def __init__(self, plan: Plan, environment: Environment) -> None:
        self.plan, self.environment, self.target = plan, environment, environment.target

    @cached_property
    def _logins(self) -> dict[str, Login]:
        issuer, issued = self.environment.issuer, self.environment.keyring.issued
        return {name: issuer.user(name, issued) for name in self.plan.services}

    @cached_property
    def _kubernetes(self) -> dict[str, str]:
        return dict(kubernetes_files(self.plan, self.target))

    @cached_property
    def _secrets(self) -> str:
        services, target = self.plan.services, self.target
        return "---\n".join(
            kubernetes_secret(services[name], target, login.jwt, login.seed, login.creds)
            for name, login in self._logins.items()
        )

    def write(self) -> None:
        environment, config = self.environment, self.environment.site.config
        extra = [File.of(path, text) for path, text in self._kubernetes.items()]
        # Beside the credentials, so that all of kubernetes/ may be committed.
        extra.append(File.of("creds/kubernetes.secrets.yaml", self._secrets, secret=True))
        if not config.local and not config.signing_key:
            trust = msgspec.structs.asdict(environment.trust)
            extra += [File.of(name, render(f"servers/{name}", **trust)) for name in ("trust.conf", "helm-values.yaml")]
        endpoint = environment.endpoint if config.local else None
        listen = endpoint.servers[0].removeprefix("nats://") if endpoint else LOOPBACK
        settings = Settings(target=self.target, storage=config.storage_bytes, listen=listen)
        try:
            write_layout(
                self.plan, environment.out, environment.issuer, settings, extra=extra, now=environment.keyring.dated
            )
        except ProvisionError as error:
            raise ProvisionError(f"{error}\nthe broker and the state are up to date; only the files are not") from None

    def values(self) -> Properties:
        environment = self.environment
        endpoint = environment.endpoint
        trust = {} if environment.issuer.existing else msgspec.to_builtins(environment.trust)
        return trust | {
            "url": ",".join(endpoint.servers) if endpoint else "",
            "creds": secret({name: login.creds for name, login in self._logins.items()}),
            "kubernetesResources": secret(self._kubernetes[_RESOURCES]),
            "kubernetesSecrets": secret(self._secrets),
            "podAnnotations": {name: pod_annotations(each, self.target) for name, each in self.plan.services.items()},
        }
