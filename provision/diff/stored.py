"""What a change does to streams, and to the consumers that keep each service's place in them."""

from collections.abc import Iterator
from math import inf
from typing import NamedTuple

from provision.analysis.tidy import brief, tidy
from provision.diff.pairs import Pair, Side, specialised
from provision.diff.records import Change, name_services
from provision.plan import Stream
from provision.policy.units import spell_duration
from provision.subjects import NOTHING, SubjectSet


def spell_limit(key: str, value: float | None) -> str:
    if value is None:
        return "no limit"
    return spell_duration(value) if key == "max_age" else f"{value:,}"


def stream_changes(old: Side, new: Side) -> Iterator[Change]:
    before, after = old.plan.streams, new.plan.streams
    homes: dict[object, str] = {term: name for name, stream in after.items() for term in stream.subjects.terms}
    stored_before = SubjectSet.union(stream.subjects for stream in before.values())
    stored_after = SubjectSet.union(stream.subjects for stream in after.values())

    def change(name: str, text: str, subjects: SubjectSet = NOTHING, *, key: str = "", loses: bool = False) -> Change:
        spec, subjects = new.policy.streams.get(name), tidy(subjects)
        return Change(
            message=f"stream {name!r} {text.format(brief(subjects))}",
            at=(spec.place / key).key_span if spec else new.section("streams"),
            subjects=subjects,
            example=subjects.example() if subjects else None,
            stream=name,
            loses_data=loses,
        )

    for name, stream in before.items():
        if kept := after.get(name):
            yield from (change(name, text, key=key, loses=loses) for key, text, loses in _settings(stream, kept))
        else:
            yield change(name, "is removed, with the messages that it holds on {}", stream.subjects, loses=True)
        left = stream.subjects - kept.subjects if kept else stream.subjects
        for home in dict.fromkeys(homes[t] for each in left.terms for t in stored_after.overlapping(each.pattern)):
            if moved := left & after[home].subjects:
                text = f"takes over {{}} from stream {name!r}; messages already stored do not move"
                yield change(home, text, moved, key="subjects")
        if kept and (dropped := left - stored_after):
            yield change(name, "no longer stores {}, and no other stream does", dropped, key="subjects")
    for name, stream in after.items():
        fresh = (stream.subjects - before[name].subjects if name in before else stream.subjects) - stored_before
        if fresh:
            yield change(name, "now stores {}" if name in before else "is new, and stores {}", fresh, key="subjects")


def _settings(old: Stream, new: Stream) -> Iterator[tuple[str, str, bool]]:
    """Each key that differs, what that does, and whether it can lose messages."""
    for key in ("max_age", "max_bytes", "max_msgs"):
        if (was := getattr(old, key)) != (now := getattr(new, key)):
            shorter = (now or inf) < (was or inf)
            limits = f"{key} goes from {spell_limit(key, was)} to {spell_limit(key, now)}"
            yield key, f"is {'shortened' if shorter else 'lengthened'}: {limits}", shorter
    if old.drop_old != new.drop_old:
        yield "when_full", f"now {'drops old' if new.drop_old else 'refuses new'} messages when full", new.drop_old
    if old.deduplicates != new.deduplicates:
        yield "dead_letters", f"now {'drops' if new.deduplicates else 'keeps'} a second message of one id", False


class _Feed(NamedTuple):
    """One consumer of one service."""

    stream: str
    topic: SubjectSet  # Empty if it feeds a gateway's run-time topics.
    filters: SubjectSet
    dead_letter: SubjectSet


class _Effect(NamedTuple):
    text: str  # With a `{}` for each set of subjects.
    stream: str
    sets: tuple[SubjectSet, ...]
    loses_data: bool = False


def consumer_changes(old: Side, new: Side, pairs: list[Pair]) -> Iterator[Change]:
    groups: dict[_Effect, list[Pair]] = {}
    for pair in pairs:
        for effect in _effects(_feeds(old, pair.first), _feeds(new, pair.first)):
            groups.setdefault(effect._replace(sets=tuple(map(pair.generalised, effect.sets))), []).append(pair)
    for (text, stream, sets, loses_data), members in groups.items():
        names = tuple(sorted(name for pair in members for name in pair.names))
        spelt = [specialised(subjects, members) for subjects in sets]
        text = text.format(*(brief(subjects) or "none" for subjects in spelt))
        service = new.services.get(names[0])
        yield Change(
            message=f"{name_services(names)}: in stream {stream!r}, {text}",
            at=(service.place / "dapr").key_span if service else new.section("services"),
            services=names,
            subjects=spelt[0],
            stream=stream,
            loses_data=loses_data,
        )


def _feeds(side: Side, name: str) -> dict[tuple[str, str], _Feed]:
    """By stream, and by the part of the consumer's name that is not the service's."""
    if not (cohort := side.plan.cohort_of.get(name)) or not (sidecar := cohort.model.service.sidecar):
        return {}
    letters, renaming = {each.topic: each.dead_letter for each in sidecar.subscriptions}, cohort.renaming(name)
    return {
        (consumer.stream, consumer.name.removeprefix(consumer.service)): _Feed(
            consumer.stream,
            *(
                SubjectSet.of(*filter(None, texts)).renamed(renaming)
                for texts in ([consumer.topic], consumer.filters, [letters.get(consumer.topic or "")])
            ),
        )
        for consumer in cohort.model.consumers
    }


def _effects(before: dict[tuple[str, str], _Feed], after: dict[tuple[str, str], _Feed]) -> Iterator[_Effect]:
    added = [feed for key, feed in after.items() if key not in before]
    heirs: set[_Feed] = set()
    for key, feed in before.items():
        if kept := after.get(key):
            yield from _edits(feed, kept) if kept != feed else ()
        elif not feed.topic:
            yield _Effect("the run-time copy of {} ends", feed.stream, (feed.filters,))
        elif taking := [each for each in added if each.stream == feed.stream and each.filters & feed.filters]:
            heirs.update(taking)
            topics = SubjectSet.union(each.topic or each.filters for each in taking)
            whole = feed.filters <= SubjectSet.union(each.filters for each in taking if each.topic)
            text = "the consumer for {} is replaced by one for {}" + ("" if whole else ", which leaves out a part")
            yield _Effect(text, feed.stream, (feed.topic, topics), loses_data=not whole)
        else:
            yield _Effect("the consumer for {} is removed, with its backlog", feed.stream, (feed.topic,), True)
    for feed in added:
        if feed not in heirs:
            text = "a consumer for {} starts at new messages" if feed.topic else "a run-time copy of {} starts"
            yield _Effect(text, feed.stream, (feed.topic or feed.filters,))


def _edits(old: _Feed, new: _Feed) -> Iterator[_Effect]:
    title, topic = ("the consumer for {}", new.topic) if new.topic else ("the run-time copy of {}", new.filters)
    if dropped := tidy(old.filters - new.filters):
        yield _Effect(f"{title} no longer gets {{}}", new.stream, (topic, dropped), loses_data=bool(new.topic))
    if taken := tidy(new.filters - old.filters):
        yield _Effect(f"{title} now also gets {{}}", new.stream, (topic, taken))
    if old.dead_letter != new.dead_letter:
        text = f"the dead letter of {title} changes from {{}} to {{}}"
        yield _Effect(text, new.stream, (topic, old.dead_letter, new.dead_letter))
