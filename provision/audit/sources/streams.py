"""Streams and their consumers, as `render` writes them or as `nats stream info --json` prints them."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from provision.audit import renames
from provision.audit.setup import Account, Setup
from provision.diagnostics import BadInput, Diagnostic, Span
from provision.plan import Consumer, Mapping, Source, Stream


class _Transform(Struct):
    dest: str
    src: str = ""


class _Feeder(Struct):
    name: str
    deliver_subject: str = ""


class _Source(Struct):
    name: str
    external: dict[str, str] | None = None
    consumer: _Feeder | None = None


class _Config(Struct):
    name: str
    subjects: tuple[str, ...] | None = None
    subject_transform: _Transform | None = None
    republish: _Transform | None = None
    sources: tuple[_Source, ...] | None = None
    mirror: _Source | None = None
    max_age: int = 0


class _Consumer(Struct):
    durable_name: str = ""
    name: str = ""
    deliver_subject: str = ""
    filter_subject: str = ""
    filter_subjects: tuple[str, ...] = ()


class _File(Struct):
    config: _Config
    account: str = ""
    consumers: tuple[_Consumer, ...] = ()


def is_stream(text: str) -> bool:
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    config = content.get("config", content) if isinstance(content, dict) else None
    return isinstance(config, dict) and "name" in config and not {"subjects", "sources", "mirror"}.isdisjoint(config)


def add_streams(files: Iterable[tuple[Path, str]], setup: Setup) -> None:
    with_jetstream = [account for account in setup.accounts.values() if account.jetstream]
    for path, text in files:
        at, content = Span(str(path), 1, 1), msgspec.json.decode(text)
        try:
            file = msgspec.convert(content if "config" in content else {"config": content}, _File)
        except msgspec.ValidationError as error:
            fix = "write it again with `nats stream info NAME --json`"
            raise BadInput(Diagnostic(at, f"this is not a stream's configuration: {error}", fix)) from None
        named = setup.accounts.get(file.account or Path(os.path.realpath(path)).parent.name)
        if not (account := named or (with_jetstream[0] if len(with_jetstream) == 1 and not file.account else None)):
            fix = "put the file in a folder that is named after an account with JetStream"
            raise BadInput(Diagnostic(at, f"it is not known which account has the stream {file.config.name}", fix))
        account.streams.append(_stream(file.config, account, at))
        account.consumers += (_consumer(each, account.name, file.config.name) for each in file.consumers)


def _stream(config: _Config, account: Account, at: Span) -> Stream:
    sources = [*(config.sources or ()), *filter(None, [config.mirror])]
    listens = config.subjects or (() if sources else (config.name,))
    transform, republish = (_mapping(each, account, at) for each in (config.subject_transform, config.republish))
    if not all(map(renames.is_subject, listens)):
        raise BadInput(Diagnostic(at, f"a subject of the stream {config.name} is not valid", "correct it"))
    return Stream(
        name=config.name,
        listens=listens,
        transform=transform,
        republish=republish,
        sources=tuple(
            Source("" if each.external else account.name, each.name, each.consumer.name if each.consumer else None)
            for each in sources
        ),
        max_age=config.max_age / 1e9 or None,
    )


def _mapping(written: _Transform | None, account: Account, at: Span) -> Mapping | None:
    if not written:
        return None
    source, destinations = written.src or ">", [renames.Destination(written.dest)]
    if not renames.is_mapping(source, destinations):
        raise BadInput(Diagnostic(at, "a transform of this stream is not valid", "correct it"))
    return next(renames.mappings(source, destinations, account.key, at, []))


def _consumer(written: _Consumer, account: str, stream: str) -> Consumer:
    return Consumer(
        account=account,
        stream=stream,
        name=written.durable_name or written.name,
        service="",
        topic=None,
        filters=tuple(filter(renames.is_subject, (*written.filter_subjects, written.filter_subject))),
        deliver=written.deliver_subject,
    )
