"""The account that answers a sidecar's look-ups.

Dapr has one durable name for all the subscriptions of a component. It asks which stream holds a topic, then for that
stream's consumer. A directory has a one-message stream for each topic, and the message describes the consumer as Dapr
expects it. The description names no service, so services with the same topics share a directory.
"""

import msgspec

from provision.compiler.draft import Draft
from provision.plan import Account, Export, Mapping, Stream, names


def directory(name: str, topics: dict[str, tuple[str, str]]) -> Account:
    """`topics` gives, for each alias, the topic and a subject that is in it and in none of the others."""
    streams = [
        Stream(
            name=alias,
            listens=(member,),
            transform=Mapping(member, names.NOTICE),
            max_msgs=1,
            drop_old=True,
            notice=notice(alias, topic),
        )
        for alias, (topic, member) in sorted(topics.items())
    ]
    return Account(name=name, role="directory", exports=(Export("service", "$JS.API.>"),), streams=tuple(streams))


def notice(alias: str, topic: str) -> str:
    config = {
        "durable_name": names.DAPR_DURABLE,
        "deliver_group": names.DAPR_DURABLE,
        "deliver_subject": f"{names.DELIVER}.{alias}",
        "filter_subject": topic,
        "deliver_policy": "new",
        "ack_policy": "explicit",
        "ack_wait": names.DAPR_REDELIVERY_DELAY * 10**9,
    }
    return msgspec.json.encode({"stream_name": alias, "name": names.DAPR_DURABLE, "config": config}).decode()


def consult(draft: Draft, account: str) -> None:
    draft.use("service", account, "$JS.API.STREAM.NAMES", f"{names.API}.STREAM.NAMES")
    asked = f"{names.API}.CONSUMER.INFO.*.{names.DAPR_DURABLE}"
    draft.use("service", account, f"$JS.API.DIRECT.GET.*.{names.NOTICE}", asked)
