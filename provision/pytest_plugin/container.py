"""A nats-server in a container, reachable on loopback only."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePosixPath

from provision.broker import empty_server_config, free_port
from provision.credentials import Issuer
from provision.diagnostics import Unreachable

_CONFIG, _DATA, _PORT = "/provision.conf", PurePosixPath("/data"), 4222


@contextmanager
def container_server(issuer: Issuer, image: str, network: str) -> Iterator[str]:
    """Yields its URL."""
    try:
        from docker.errors import DockerException
        from testcontainers.core.container import DockerContainer
        from testcontainers.core.wait_strategies import LogMessageWaitStrategy
    except ImportError:
        fix = "run `pip install testcontainers`, or put nats-server on PATH"
        raise Unreachable(f"testcontainers is not installed\n  fix: {fix}") from None

    port, shares_network = free_port(), network == "host"
    config = empty_server_config(issuer, _DATA, f"127.0.0.1:{port}" if shares_network else f"0.0.0.0:{_PORT}")
    with ExitStack() as stack:
        try:
            container = DockerContainer(image, command=f"--config {_CONFIG}", network_mode=network)
            container.with_copy_into_container(config.encode(), _CONFIG)
            container.waiting_for(LogMessageWaitStrategy("Server is ready").with_poll_interval(0.05))
            if not shares_network:  # `with_bind_ports` would open it to every interface.
                container.ports[f"{_PORT}/tcp"] = ("127.0.0.1", port)  # type: ignore[assignment]
            stack.enter_context(container)
        except (DockerException, OSError, RuntimeError) as error:
            fix = "start Docker or Podman and check the image's name, or put nats-server on PATH"
            raise Unreachable(f"cannot run {image} in a container: {error}\n  fix: {fix}") from None
        yield f"nats://127.0.0.1:{port}"
