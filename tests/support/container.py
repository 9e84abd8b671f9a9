"""A container engine, and an image of the local nats-server, so that no registry is needed."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path

import docker
import pytest

from tests.support.dapr import eventually
from tests.support.programs import require

IMAGE = "localhost/provision-nats:latest"
_CONFIG = '[containers]\ndefault_ulimits=["nofile=1024:1024","nproc=1024:1024"]\n[engine]\nruntime="runc"\n'


@contextmanager
def container_engine():
    """Yields the options and the variables of a pytest run that uses a container; with no engine, the local binary."""
    with ExitStack() as stack:
        host = os.environ.get("DOCKER_HOST") or stack.enter_context(_private_podman())
        if not host:
            if os.environ.get("CI"):
                pytest.fail("no container engine: set DOCKER_HOST, or install podman and runc")
            warnings.warn("no container engine, so the local nats-server stands in for the container", stacklevel=1)
            yield [f"--provision-server={require('nats-server')}"], {}
            return
        _import_image(host)
        options = ["--provision-server=container", f"--provision-image={IMAGE}", "--provision-network=host"]
        yield options, {"DOCKER_HOST": host, "TESTCONTAINERS_RYUK_DISABLED": "true"}


@contextmanager
def _private_podman():
    if not (shutil.which("podman") and shutil.which("runc")):
        yield None
        return
    # Not under pytest's own folder: the path of a socket may have 108 bytes.
    with tempfile.TemporaryDirectory(prefix="podman-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "containers.conf").write_text(_CONFIG)
        command = ["podman", "--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]
        command += ["--cgroup-manager", "cgroupfs", "--events-backend", "file"]
        host, variables = f"unix://{folder}/podman.sock", os.environ | {"CONTAINERS_CONF": f"{folder}/containers.conf"}
        with subprocess.Popen([*command, "system", "service", "--time", "0", host], env=variables) as service:
            try:
                eventually(lambda: (folder / "podman.sock").exists() or service.poll() is not None)
                yield host if service.poll() is None else None
            finally:
                service.terminate()


def _import_image(host):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        tar.add(require("nats-server"), "nats-server")
    client = docker.APIClient(host, version="auto")
    client.import_image_from_data(archive.getvalue(), *IMAGE.split(":"), changes=['ENTRYPOINT ["/nats-server"]'])
    client.inspect_image(IMAGE)  # Were it missing, testcontainers would try to pull it.
    client.close()
