"""Three nodes on loopback, with TLS from a private authority, made as docs/environments.md says."""

import subprocess

from provision.broker import Endpoint, LocalServer, free_port
from tests.support.dapr import eventually, example
from tests.support.programs import require

PAGE = "environments.md"
_NODES = (1, 2, 3)


def make_certificates(folder):
    require("openssl")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-ec", example(PAGE, "shell")], cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


class Nodes:
    """`trust` is the file that names the operator. As a context, they are killed at exit."""

    def __init__(self, folder, trust, program="nats-server"):
        self.folder, self.trust, self.ca = folder, trust, make_certificates(folder)
        self.ports, self.routes = ([free_port() for _ in _NODES] for _ in range(2))
        self.servers = [LocalServer(folder / f"n{number}", require(program)) for number in _NODES]
        self.urls = [f"tls://127.0.0.1:{port}" for port in self.ports]
        self.endpoint = Endpoint(tuple(self.urls), self.ca.read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.stop(at_once=True)

    def only(self, index):
        return Endpoint((self.urls[index],), self.endpoint.ca)

    def start(self, *indices):
        """Returns once each has a leader to follow."""
        for index in indices or range(len(_NODES)):
            server = self.servers[index]
            server.folder.mkdir(exist_ok=True)
            (server.folder / "trust.conf").write_text(self.trust.read_text())
            (server.folder / "node.conf").write_text(self._config(index))
            server.start(server.folder / "node.conf", self.ports[index])
        for index in indices or range(len(_NODES)):
            eventually(
                lambda log=self.servers[index].log: (
                    "metadata leader" in log.read_text().lower().replace("no metadata leader", "")
                )
            )

    def _config(self, index):
        text = example(PAGE, "conf").replace("n1", f"n{index + 1}").replace("../../out/prod/trust.conf", "trust.conf")
        text = text.replace("listen: 127.0.0.1:6221", f"listen: 127.0.0.1:{self.routes[index]}")
        for number, port in zip(_NODES, self.routes, strict=True):
            text = text.replace(f"//127.0.0.1:622{number}", f"//127.0.0.1:{port}")
        return text
