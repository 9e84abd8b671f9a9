"""The component, for Python programs."""

from pathlib import Path
from typing import Any

import pulumi

from provision.deploy.record import COMPONENT
from provision.deploy.schema import OUTPUTS


class Deployment(pulumi.ComponentResource):
    """Takes a stack's settings in snake case. Paths are from the program's working folder."""

    url: pulumi.Output[str]
    operator_jwt: pulumi.Output[str]
    system_account: pulumi.Output[str]
    system_jwt: pulumi.Output[str]
    creds: pulumi.Output[dict[str, str]]
    kubernetes_resources: pulumi.Output[str]
    kubernetes_secrets: pulumi.Output[str]
    pod_annotations: pulumi.Output[dict[str, dict[str, str]]]

    def __init__(
        self, name: str, *, policy: str | Path, opts: pulumi.ResourceOptions | None = None, **settings: Any
    ) -> None:
        settings = {"policy": policy, "out": f"out/{pulumi.get_stack()}", **settings}
        for key in ("policy", "out", "ca"):  # An inline program's provider has another working folder.
            if settings.get(key):
                settings[key] = str(Path(settings[key]).absolute())
        inputs = {_camel(key): value for key, value in settings.items()}
        super().__init__(COMPONENT, name, dict.fromkeys(OUTPUTS) | inputs, opts, remote=True)
        for key in type(self).__annotations__:
            setattr(self, key, getattr(self, _camel(key)))


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))
