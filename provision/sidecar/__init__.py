"""Runs a service's real Dapr sidecar on loopback, from the files and variables that a deployment gets."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from provision.manifests import Target, sidecar_variables
from provision.manifests.dapr import component, own_resources
from provision.plan import Service
from provision.sidecar.app import App, Event, Handler
from provision.sidecar.daprd import Daprd

__all__ = ["App", "Daprd", "Event", "Handler", "Running", "run_service", "sidecar_files"]


class Running(NamedTuple):
    """`daprd.publish(topic, data)` sends; `app.wait_for(lambda event: ...)` and `app.events` show what came."""

    daprd: Daprd
    app: App


@contextmanager
def sidecar_files(service: Service, target: Target, jwt: str, seed: str) -> Iterator[tuple[Path, dict[str, str]]]:
    """The resources and variables for a `Daprd`, where nothing has been rendered."""
    with TemporaryDirectory() as folder:
        for name, filling in (("component.yaml", component(target)), *own_resources(service)):
            Path(folder, name).write_text(filling.text, encoding="utf-8")
        yield Path(folder), sidecar_variables(service, jwt, seed, replicas=target.replicas)


@contextmanager
def run_service(
    service: Service,
    resources: Path,
    variables: Mapping[str, str],
    *,
    topics: Iterable[str] = (),
    handler: Handler | None = None,
) -> Iterator[Running]:
    """A sidecar and a stand-in application, with all of the service's subscriptions open, and a gateway's `topics`."""
    subscriptions = service.sidecar.subscriptions if service.sidecar else ()
    in_code = dict.fromkeys(topics) | {each.topic: each.dead_letter for each in subscriptions if each.route is None}
    with App(in_code, handler) as app, Daprd(service.name, resources, variables, app_port=app.port) as daprd:
        yield Running(daprd, app)
