"""A local server that follows a policy as it is edited, and says why it refuses what it refuses."""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from provision.api import CompiledPolicy
from provision.broker import Broker, Discard, Endpoint, LocalServer, Outcome, Progress, empty_server_config, free_port
from provision.dev.events import Applied, Event, Ready, Rejected
from provision.dev.refusals import Refusals
from provision.dev.source import Source
from provision.diagnostics import ProvisionError, Unreachable
from provision.layout import Settings, render, stored_issuer
from provision.layout.server_config import SERVER_CONFIG
from provision.manifests import Target

_USUAL_PORT = 4222
_LOOK_EVERY = 0.1
_MOST_CHANGES = 12


async def serve(
    policy: str,
    out: Path,
    tell: Callable[[Event], object],
    *,
    port: int | None = None,
    discard: Collection[str] = (),
    progress: Progress | None = None,
) -> NoReturn:
    """Runs until it is cancelled. With no port it takes 4222 if that is free; with 0, or otherwise, any."""
    source, may_lose = Source(policy), Discard(discard, "run `provision dev` with --discard {name}")
    compiled = source.load()
    issuer, server = stored_issuer(out), LocalServer(out / "server")
    server.folder.mkdir(mode=0o700, exist_ok=True)
    config = server.folder / SERVER_CONFIG
    config.write_text(empty_server_config(issuer, out.resolve() / "data"), encoding="utf-8")
    url = server.start(config, free_port(_USUAL_PORT) if port is None else port)
    with server:
        broker, refusals = Broker(Endpoint((url,)), issuer, compiled.plan), Refusals(server.log, out / "creds")

        def adopt(compiled: CompiledPolicy, outcome: Outcome) -> None:
            settings = Settings(target=Target((url,)), listen=url.removeprefix("nats://"))
            render(compiled.plan, out, settings, ledger=outcome.ledger)
            refusals.use(compiled, broker.issuer)

        adopt(compiled, await broker.apply(discard=may_lose, progress=progress))
        tell(Ready(url))
        while server.pid:
            await asyncio.sleep(_LOOK_EVERY)
            for event in refusals.new():
                tell(event)
            if source.is_edited():
                try:
                    compiled = source.load()
                    outcome = await broker.apply(compiled.plan, discard=may_lose, progress=progress)
                except Unreachable:
                    raise
                except ProvisionError as error:
                    tell(Rejected(str(error)))
                else:
                    adopt(compiled, outcome)
                    tell(_applied(outcome))
        raise Unreachable(f"nats-server has stopped\n  fix: read {server.log}")


def _applied(outcome: Outcome) -> Applied:
    changed = list(dict.fromkeys(f"{change.kind} {change.name}" for change in outcome.changes))
    more = [f"and {len(changed) - _MOST_CHANGES:,} more"] * (len(changed) > _MOST_CHANGES)
    return Applied((*changed[:_MOST_CHANGES], *more), outcome.notes)
