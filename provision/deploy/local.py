"""The server of a `local` stack. It outlives the run that starts it."""

import shutil
from pathlib import Path, PurePath

from provision.broker import LocalServer, free_port
from provision.deploy.environment import Environment
from provision.deploy.release import Site
from provision.layout.folder import Folder
from provision.layout.server_config import server_config

# Not the layout's own config, which is written last. With a relative path to the data, the folder can be moved.
_CONFIG, _PORT, _DATA = "server.conf", "server.port", PurePath("data")
_USUAL_PORT = 4222


def has_run(out: Path) -> bool:
    return (out / _CONFIG).exists()


def resume(site: Site) -> None:
    """Starts the server as it last ran, if it ever did, so that what it holds can be vetted."""
    out = Path(site.config.out)
    if has_run(out) and not LocalServer(out).pid:
        _start(out, site.config.port)


def ensure_running(environment: Environment) -> None:
    """A server takes a new operator JWT or port only when it starts."""
    out, port, trust = environment.out, environment.site.config.port, environment.trust
    server = LocalServer(out)
    text = server_config(environment.issuer, trust.operator_jwt, [(trust.system_account, trust.system_jwt)], _DATA)
    with Folder.locked(out) as folder:
        if folder.read(_CONFIG) != text or (port and folder.read(_PORT) != str(port)):
            server.stop()
            folder.write(_CONFIG, text)
    if not server.pid:
        _start(out, port)


def _start(out: Path, port: int) -> None:
    """Keeps the port of the last start while it is free, so that clients find the server again."""
    with Folder.locked(out) as folder:
        port = port or free_port(int(folder.read(_PORT) or _USUAL_PORT), _USUAL_PORT)
        folder.write(_PORT, str(port))
    LocalServer(out).start(out / _CONFIG, port, detached=True)


def remove(out: Path) -> None:
    """Without the keys, nobody could read the data again."""
    server = LocalServer(out)
    server.stop(at_once=True)
    if (out / _DATA).exists():
        shutil.rmtree(out / _DATA)
    for path in (out / _CONFIG, out / _PORT, server.log, out / "server.pid", *out.glob("*.ports")):
        path.unlink(missing_ok=True)
