"""Streams and consumers as the JetStream API takes them."""

from typing import Any

from msgspec import Struct

from provision.credentials.spec import server_target
from provision.plan import Consumer, Mapping, Plan, Source, Stream, names

Config = dict[str, Any]

SERVICE_LABEL = "provision.service"
_DUPLICATE_WINDOW = 120
_MOST_CONSUMERS = 1_000_000  # With no limit given, a stream refuses its 1,001st.


class StreamSpec(Struct, frozen=True, omit_defaults=True):
    account: str
    config: Config
    notice: str | None = None

    @property
    def name(self) -> str:
        return str(self.config["name"])


class ConsumerSpec(Struct, frozen=True):
    account: str
    stream: str
    service: str
    config: Config

    @property
    def name(self) -> str:
        return str(self.config["durable_name"])


def stream_specs(plan: Plan, replicas: int = 1) -> list[StreamSpec]:
    return [
        StreamSpec(account.name, _stream_config(account.name, stream, replicas), stream.notice)
        for account in plan.accounts.values()
        for stream in account.streams
    ]


def consumer_specs(plan: Plan) -> list[ConsumerSpec]:
    return [ConsumerSpec(each.account, each.stream, each.service, consumer_config(each)) for each in plan.consumers]


def _stream_config(account: str, stream: Stream, replicas: int) -> Config:
    """The server's defaults are spelt out, so that the live config can be compared with this one."""
    is_directory = stream.notice is not None
    window = min(_DUPLICATE_WINDOW, stream.max_age or _DUPLICATE_WINDOW)
    config = {
        "name": stream.name,
        "subjects": list(stream.listens) or (None if stream.sources else [stream.name]),
        "subject_transform": _transform(stream.transform),
        "republish": _transform(stream.republish),
        "sources": [_source(account, source) for source in stream.sources],
        "storage": "file",
        "retention": "limits",
        "num_replicas": replicas,
        "discard": "old" if stream.drop_old or is_directory else "new",
        "max_age": _nanoseconds(stream.max_age),
        "max_bytes": stream.max_bytes or -1,
        "max_msgs": 1 if is_directory else stream.max_msgs or -1,
        "max_msgs_per_subject": -1,
        "max_msg_size": -1,
        "max_consumers": _MOST_CONSUMERS,
        "duplicate_window": _nanoseconds(window) if stream.deduplicates or not stream.sources else None,
        "allow_direct": is_directory,
        "consumer_limits": stream.idle_consumer_life
        and {"inactive_threshold": _nanoseconds(stream.idle_consumer_life)},
    }
    return {key: value for key, value in config.items() if value}


def consumer_config(consumer: Consumer) -> Config:
    feeds_a_relay = consumer.topic is None
    config = {
        "durable_name": consumer.name,
        "filter_subjects": list(consumer.filters),
        "deliver_policy": "new",
        "deliver_subject": consumer.deliver,
        "deliver_group": consumer.group,
        "ack_policy": "flow_control" if feeds_a_relay else "explicit",
        "ack_wait": None if feeds_a_relay else _nanoseconds(consumer.ack_wait or 30),
        "max_ack_pending": consumer.max_ack_pending or 1000,
        "max_deliver": -1,
        "replay_policy": "instant",
        "metadata": {SERVICE_LABEL: consumer.service},
    }
    return {key: value for key, value in config.items() if value}


def _transform(mapping: Mapping | None) -> Config | None:
    return {"src": mapping.source, "dest": server_target(mapping)} if mapping else None


def _source(account: str, source: Source) -> Config:
    config: Config = {"name": source.stream}
    if source.account != account:
        config["external"] = {"api": names.API}
    if source.consumer:
        config["consumer"] = {"name": source.consumer, "deliver_subject": source.deliver}
    return config


def _nanoseconds(seconds: float | None) -> int:
    return round((seconds or 0) * 1000) * 1_000_000
