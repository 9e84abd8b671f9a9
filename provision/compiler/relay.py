"""Run-time topics: a short-lived copy of all that a gateway may read, on which it may create consumers freely.

The copy has an account of its own. A consumer delivers to any subject that its maker names, past permissions and
mappings, and there no subject leads to a stream's door.
"""

from provision.compiler.draft import Draft
from provision.compiler.subscribing import Reading
from provision.plan import Account, Consumer, Export, Source, Stream, names
from provision.subjects import spell

# Dapr never makes a lost consumer again, so one must outlast a short network cut. The copy need last no longer.
_LIFE = 600


def add_relay(draft: Draft, reading: Reading) -> None:
    relay, sources = Draft(names.relay_account(draft.name)), []
    consumer = names.consumer_name(draft.name, "relay")
    for stream, filters in sorted(reading.filters((">",)).items()):
        account, deliver = names.stream_account(stream), f"{names.DELIVER}.{draft.name}.relay.{stream}"
        draft.consumers.append(
            Consumer(
                account=account,
                stream=stream,
                name=consumer,
                service=draft.name,
                topic=None,
                filters=tuple(map(spell, filters)),
                deliver=deliver,
            )
        )
        reset = f"CONSUMER.RESET.{stream}.{consumer}"
        relay.take("service", account, f"$JS.API.{reset}", f"{names.API}.{reset}")
        relay.take("service", account, f"$JS.FC.{stream}.{consumer}.*")
        relay.take("service", account, f"$JS.FC.*.*.{stream}.{consumer}.*")
        relay.take("stream", account, deliver)
        sources.append(Source(account, stream, consumer, deliver))
    copy = Stream(name=names.RELAY_STREAM, sources=tuple(sources), max_age=_LIFE, idle_consumer_life=_LIFE)
    exports = (Export("service", "$JS.ACK.>"), Export("service", "$JS.API.>"), Export("stream", names.INBOX))
    draft.helpers.append(
        Account(name=relay.name, role="relay", exports=exports, imports=relay.account().imports, streams=(copy,))
    )
    for request in (f"CONSUMER.CREATE.{copy.name}", f"CONSUMER.INFO.{copy.name}.*"):
        draft.use("service", relay.name, f"$JS.API.{request}", f"{names.API}.{request}")
    draft.acknowledge(relay.name, copy.name, "*")
    draft.use("stream", relay.name, names.INBOX)
