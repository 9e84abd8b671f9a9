"""Dapr's resources, and the variables that make the one Component fit each service."""

from collections.abc import Iterator, Mapping, Sequence

from provision.manifests.target import Target
from provision.plan import Plan, Service, Sidecar, names
from provision.templating import Filling, render

PUBSUB = "pubsub"
# A namespace can hold one Component of a name, so whatever differs by service is read from the sidecar's variables.
VARIABLES = {
    "jwt": "NATS_JWT",
    "seedKey": "NATS_SEED",
    "streamName": "NATS_STREAM",
    "durableName": "NATS_DURABLE",
    "queueGroupName": "NATS_QUEUE_GROUP",
    "replicas": "NATS_REPLICAS",
    "backOff": "NATS_ACK_WAIT",  # The server takes the first back-off for a consumer's `ack_wait`.
    "maxAckPending": "NATS_MAX_ACK_PENDING",
}


def dapr_files(plan: Plan, target: Target) -> Iterator[tuple[str, Filling]]:
    """Each `dapr/SERVICE/` is a whole `--resources-path`. A service with no sidecar has none."""
    shared = component(target)
    for service in plan.services.values():
        if service.sidecar:
            yield f"dapr/{service.name}/component.yaml", shared
            for name, filling in own_resources(service):
                yield f"dapr/{service.name}/{name}", filling


def component(target: Target, namespace: str | None = None, scopes: Sequence[str] = ()) -> Filling:
    values = {
        "pubsub": PUBSUB,
        "namespace": namespace,
        "url": ",".join(target.servers),
        "api_prefix": names.API,
        "redelivery_delay": _duration(names.DAPR_REDELIVERY_DELAY),
        "variables": VARIABLES,
        "scopes": scopes,
    }
    return Filling("dapr/component.yaml", values)


def own_resources(service: Service, namespace: str | None = None) -> Iterator[tuple[str, Filling]]:
    """File names and texts. Dapr ignores a Resiliency that follows another document, so it has a file to itself."""
    sidecar = service.sidecar or Sidecar()
    common = {"service": service.name, "pubsub": PUBSUB, "namespace": namespace}
    if declared := [(s.alias, s.topic, s.route, s.dead_letter) for s in sidecar.subscriptions if s.route is not None]:
        yield "subscriptions.yaml", Filling("dapr/subscriptions.yaml", common | {"subscriptions": declared})
    if sidecar.subscriptions or sidecar.runtime_topics:
        retrying = {"retries": sidecar.retries, "delay": _duration(sidecar.retry_delay)}
        yield "resiliency.yaml", Filling("dapr/resiliency.yaml", common | retrying)


def sidecar_variables(service: Service, jwt: str, seed: str, *, replicas: int = 1) -> dict[str, str]:
    """The sidecar's environment, which is secret. On a cluster, pass the target's `replicas`."""
    values = {"jwt": jwt, "seedKey": seed}
    if service.sidecar and service.sidecar.runtime_timing:
        ack_wait, pending = service.sidecar.runtime_timing
        # Dapr makes these consumers itself, and never again: with one replica, each would die with its node.
        values |= {"streamName": names.RELAY_STREAM, "replicas": str(replicas)}
        values |= {"backOff": _duration(ack_wait), "maxAckPending": str(pending)}
    else:
        values |= {"durableName": names.DAPR_DURABLE, "queueGroupName": names.DAPR_DURABLE}
    return {variable: values.get(setting, "") for setting, variable in VARIABLES.items()}


def env_file(variables: Mapping[str, str]) -> str:
    """For a shell's `set -a; . FILE`, `docker --env-file` and Compose's `env_file`."""
    return render("dapr/sidecar.env", variables=variables)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f}s" if seconds % 1 == 0 else f"{round(seconds * 1000)}ms"
