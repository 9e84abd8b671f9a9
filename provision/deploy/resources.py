"""The component's three kinds of children. Every write starts from what the broker holds, so it can be repeated."""

import asyncio
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from provision.broker import Cluster, Desired, Discard, Progress, apply, observe
from provision.broker.live import active_services
from provision.broker.vetting import EVERY_NAME
from provision.deploy import local
from provision.deploy.environment import Environment
from provision.deploy.keyring import Keyring
from provision.deploy.record import FORMAT, Properties, seal, unseal
from provision.deploy.rehearsal import Rehearsal, rehearse_release, to_apply
from provision.deploy.release import Release, Site
from provision.diagnostics import ProvisionError, Refused, Unreachable
from provision.layout.folder import INDEX, Folder

PENDING = "pending"  # The input that lists how the broker differs. Any entry calls for an update.
_ALL = Discard((EVERY_NAME,))


class Voice(Protocol):
    progress: Progress

    def warn(self, text: str) -> None: ...


class KeysRecord(Struct, frozen=True):
    release: Release
    based_on: str = ""  # For a change of keys: the fingerprint of the state that its release was taken from.


class StreamRecord(Struct, frozen=True):
    environment: Environment
    desired: Desired


class AccessRecord(Struct, frozen=True):
    release: Release
    keyring: Keyring


class Run:
    """What one preview or update has worked out. The component and its children share a process, and so the work."""

    def __init__(self) -> None:
        self._releases: list[Release] = []
        self._rehearsals: list[tuple[Release, Keyring, Rehearsal]] = []

    def known(self, release: Release) -> Release:
        """The equal one that may be compiled already."""
        if release not in self._releases:
            self._releases.append(release)
        return self._releases[self._releases.index(release)]

    def rehearsal(self, release: Release, keyring: Keyring) -> Rehearsal:
        for other, stored, found in self._rehearsals:
            if other == release and keyring in (stored, found.keyring):
                return found
        self._rehearsals.append((release, keyring, rehearse_release(self.known(release), keyring)))
        return self._rehearsals[-1][-1]


class Child:
    def __init__(self, run: Run, voice: Voice) -> None:
        self.run, self.voice = run, voice

    def changed(self, old: Properties, new: Properties, state: Properties) -> list[str]:
        """The record follows from the other inputs, or else makes no difference, as a reordered policy does."""
        differing = [key for key in sorted({*old, *new} - {"record", PENDING}) if old.get(key) != new.get(key)]
        return differing + [PENDING] * bool(new.get(PENDING))

    def write(self, inputs: Properties, state: Properties | None, preview: bool) -> Properties:
        raise NotImplementedError

    def drift(self, inputs: Properties) -> list[str]:
        return []

    def delete(self, inputs: Properties) -> None:
        raise NotImplementedError

    def _apply(self, environment: Environment, desired: Desired, discard: Discard) -> None:
        if endpoint := environment.endpoint:
            applying = apply(endpoint, environment.issuer, desired, discard=discard, progress=self.voice.progress)
            try:
                notes = asyncio.run(applying).notes
            except Unreachable as error:
                raise Unreachable(f"{error}\npart of the change may be in force; `pulumi up` finishes it") from None
            for note in notes:
                self.voice.warn(note)


class Keys(Child):
    """It comes first, so a refusal here changes nothing, and a revocation is on record before it is made."""

    def changed(self, old: Properties, new: Properties, state: Properties) -> list[str]:
        record, stored = unseal(new, KeysRecord), unseal(state, Keyring)
        if record.based_on and record.based_on != fingerprint(old):
            raise Unreachable("the stack was deployed again meanwhile; nothing was changed\n  fix: run it again")
        return ["record"] * (self.run.rehearsal(record.release, stored).keyring != stored)

    def write(self, inputs: Properties, state: Properties | None, preview: bool) -> Properties:
        release = self.run.known(unseal(inputs, KeysRecord).release)
        if state:
            return seal(self.run.rehearsal(release, unseal(state, Keyring)).keyring)
        _require_unused(release.site)
        return seal(Keyring.new(release))

    def delete(self, inputs: Properties) -> None:
        config = unseal(inputs, KeysRecord).release.site.config
        if (out := Path(config.out)).exists():
            with Folder.locked(out) as folder:
                if config.local:
                    local.remove(out)
                folder.clear()


def fingerprint(keys_inputs: Properties) -> str:
    return sha256(str(seal(unseal(keys_inputs, KeysRecord))).encode()).hexdigest()


def _require_unused(site: Site) -> None:
    out = Path(site.config.out)
    if (out / INDEX).exists() or local.has_run(out):
        raise ProvisionError(
            f"{out} was made with keys that this stack's state does not hold, and new ones would lock out every "
            f"credential issued there\n  fix: log in to the backend that has the state, or restore it; to start "
            f"afresh, {'stop the server and ' * site.config.local}remove {out}"
        )


class Stream(Child):
    def write(self, inputs: Properties, state: Properties | None, preview: bool) -> Properties:
        if not preview:
            record = unseal(inputs, StreamRecord)
            self._apply(record.environment, record.desired, record.environment.discard)
        return {"format": FORMAT}

    def delete(self, inputs: Properties) -> None:
        """In an `up`, Access has already vetted the removal and made it, under that run's `discard`."""
        record = unseal(inputs, StreamRecord)
        environment, removal = record.environment, record.desired.removal()
        if environment.site.config.protected and asyncio.run(_is_in_use(environment, removal)):
            raise Refused(
                "the stack is protected, and this stream stays\n"
                "  fix: to destroy it all, run `pulumi config set protect false` and `pulumi up` first"
            )
        self._apply(environment, removal, _ALL)


async def _is_in_use(environment: Environment, removal: Desired) -> bool:
    if not (endpoint := environment.endpoint) or not await observe(endpoint, environment.issuer, removal):
        return False
    async with Cluster.open(endpoint, environment.issuer) as cluster:
        return bool(await active_services(cluster))


class Access(Child):
    def write(self, inputs: Properties, state: Properties | None, preview: bool) -> Properties:
        if not preview:
            release, environment = self._open(inputs)
            self._apply(environment, to_apply(release), environment.discard)
        return {"format": FORMAT}

    def drift(self, inputs: Properties) -> list[str]:
        release, environment = self._open(inputs)
        if not (endpoint := environment.endpoint):
            return []
        return list(map(str, asyncio.run(observe(endpoint, environment.issuer, release.desired))))

    def delete(self, inputs: Properties) -> None:
        self._apply(self._open(inputs)[1], Desired("access"), _ALL)

    def _open(self, inputs: Properties) -> tuple[Release, Environment]:
        record = unseal(inputs, AccessRecord)
        return self.run.known(record.release), Environment(record.release.site, record.keyring)
