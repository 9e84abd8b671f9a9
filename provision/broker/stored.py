"""Questions about the messages that a stream holds."""

from provision.broker.cluster import Cluster
from provision.broker.live import LiveConsumer
from provision.subjects import SubjectSet, spell

_NO_MESSAGE, _NO_STREAM = 10037, 10059
_STEPS_BEFORE_LISTING = 8


async def first(
    cluster: Cluster, consumer: LiveConsumer, subjects: SubjectSet, up_to: float = float("inf")
) -> str | None:
    """The subject of some message of the set that lies ahead of the consumer, if there is one."""

    async def next_of(pattern: str, start: int) -> tuple[str, int] | None:
        body = {"seq": start, "next_by_subj": pattern}
        reply = await cluster.jetstream(consumer.account, f"STREAM.MSG.GET.{consumer.stream}", body, allow=_NO_MESSAGE)
        message = reply.get("message")
        return (message["subject"], message["seq"]) if message and message["seq"] <= up_to else None

    for term in subjects.terms if consumer.position < up_to else ():
        pattern, start = spell(term.pattern), consumer.position + 1
        for _ in range(_STEPS_BEFORE_LISTING):
            if not (found := await next_of(pattern, start)):
                break
            if found[0] in subjects:
                return found[0]
            start = found[1] + 1
        else:  # The term's holes may hide millions of messages, but few subjects.
            for subject in await _subjects(cluster, consumer.account, consumer.stream, pattern):
                if subject in subjects and await next_of(subject, start):
                    return subject
    return None


async def outside(cluster: Cluster, account: str, stream: str, granted: SubjectSet) -> list[str]:
    return [subject for subject in await _subjects(cluster, account, stream, ">") if subject not in granted]


async def _subjects(cluster: Cluster, account: str, stream: str, pattern: str) -> list[str]:
    subjects: list[str] = []
    while True:
        body = {"subjects_filter": pattern, "offset": len(subjects)}
        page = await cluster.jetstream(account, f"STREAM.INFO.{stream}", body, allow=_NO_STREAM)
        more = page.get("state", {}).get("subjects", ())
        subjects += more
        if not more or len(subjects) >= page["total"]:
            return subjects
