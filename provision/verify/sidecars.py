"""Passes a message through a real daprd for each declared subscription."""

import asyncio

import msgspec

from provision.broker import Progress
from provision.manifests import Target
from provision.plan import Service, Subscription
from provision.sidecar import App, run_service, sidecar_files
from provision.subjects import SubjectSet
from provision.verify.attempts import SIDECARS, Attempt, Trial
from provision.verify.bench import Bench, Control
from provision.verify.seat import PATIENCE


async def try_sidecars(bench: Bench, progress: Progress | None = None) -> list[Attempt]:
    for store in bench.cast.stores.values():  # Sidecars would first work through all the earlier probes.
        await bench.jetstream(store, "STREAM.PURGE.{}")
    services = [each for each in bench.plan.services.values() if each.sidecar and each.sidecar.subscriptions]
    attempts: list[Attempt] = []
    for done, service in enumerate(services, start=1):
        attempts += await _try_sidecar(bench, service)
        await bench.leave()
        if progress:
            progress("running sidecars", done, len(services))
    return attempts


async def _try_sidecar(bench: Bench, service: Service) -> list[Attempt]:
    login = bench.broker.login(service.name)
    subscriptions = service.sidecar.subscriptions if service.sidecar else ()
    with (
        sidecar_files(service, Target(bench.broker.endpoint.servers), login.jwt, login.seed) as files,
        run_service(service, *files) as running,
    ):
        return [await _deliver(bench, service.name, running.app, each, subscriptions) for each in subscriptions]


async def _deliver(bench: Bench, service: str, app: App, one: Subscription, its: tuple[Subscription, ...]) -> Attempt:
    held = SubjectSet.union(one.receives & store.stream.holds for store in bench.cast.stores.values())
    alone = held - SubjectSet.of(*(other.topic for other in its if other is not one))
    trial = Trial(SIDECARS, service, service, "subscribe", (alone or held or one.receives).example(), True)
    if not held:
        return trial.result(True, f"the subscription to {one.topic} opened, but nobody can send to it")
    control = Control(trial.subject, bench.cast.sender(trial.subject, service))
    await bench.send(control)
    await bench.sync()
    wanted = msgspec.json.decode(control.payload)["id"]
    try:
        event = await asyncio.to_thread(app.wait_for, lambda event: event.id == wanted, PATIENCE)
    except TimeoutError:
        return trial.result(False, f"the subscription to {one.topic} delivered nothing in {PATIENCE} s")
    is_routed = one.route in (None, event.route) or not alone
    return trial.result(is_routed, f"the subscription to {one.topic} delivered it to {event.route}")
