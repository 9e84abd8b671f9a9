"""The policy's streams, each in an account of its own."""

from collections.abc import Iterator

from provision.compiler.fences import entry, spelt_out
from provision.diagnostics import Diagnostic
from provision.plan import Account, Export, Mapping, Source, Stream, names
from provision.policy import Grants, model
from provision.subjects import Pattern, PatternIndex, SubjectSet, generalised, meet, show, spell, widen

_EXPORTS = (
    *(Export("service", subject) for subject in ("$JS.ACK.>", "$JS.API.>", "$JS.FC.>", f"{names.DOOR}.>")),
    *(Export("stream", f"{prefix}.>") for prefix in (names.COPY, names.DELIVER)),
)


class Storage:
    def __init__(self, grants: Grants) -> None:
        self._grants = grants
        self.declared = {name: subjects.ordered() for name, subjects in grants.stored.items()}
        self.everything = SubjectSet.union(self.declared.values())
        self._index = PatternIndex(
            (term.pattern, (name, term.pattern)) for name, subjects in self.declared.items() for term in subjects.terms
        )
        self._storing: dict[SubjectSet, list[str]] = {}
        self._overlapping: dict[Pattern, list[tuple[str, Pattern]]] = {}
        self.holds = self.declared | self._tightened()

    def overlapping(self, pattern: Pattern) -> list[tuple[str, Pattern]]:
        """Each stream, with a pattern of its own that overlaps this one."""
        if pattern not in self._overlapping:
            self._overlapping[pattern] = self._index.overlapping(pattern)
        return self._overlapping[pattern]

    def storing(self, subjects: SubjectSet) -> list[str]:
        if subjects not in self._storing:
            near = {name: None for term in subjects.terms for name, _ in self.overlapping(term.pattern)}
            self._storing[subjects] = [name for name in near if subjects & self.declared[name]]
        return self._storing[subjects]

    def entry_for(self, *patterns: Pattern) -> str:
        """A stream, ready to paste, for the part of these patterns that no other stores."""
        name = next((token for token in patterns[0] if isinstance(token, str) and token.isalnum()), "events")
        while name in self.declared:
            name += "-rest"
        stored = SubjectSet.of(*map(widen, patterns)) & self.everything
        taken = dict.fromkeys(each for term in stored.terms for each in self._as_written(term.pattern))
        parts = [entry("subjects", *patterns), *([entry("except", *taken)] if taken else []), "max_age: 1h"]
        return f"streams: {{{name}: {{{', '.join(parts)}}}}}"

    def _as_written(self, stored: Pattern) -> list[Pattern]:
        """A set of values needs its stream's `{name}`, since a `*` would except every other value too."""
        if widen(stored) == stored:
            return [stored]
        streams = (self._grants.policy.streams[name] for name in self.storing(SubjectSet.of(stored)))
        return [each for stream in streams for each in sorted(stream.subjects) if meet(generalised(each), stored)]

    def _tightened(self) -> dict[str, SubjectSet]:
        """A reader of every `sys.{service}.>` may import `sys.*.>` only if the stream can hold nothing else there."""
        grants, channels = self._grants, [channel for _, channel in sorted(self._grants.policy.channels.items())]
        loose: set[str] = set()
        for subjects in (grants.subjects_of(channel) for channel in channels if channel.parts["subscribers"]):
            if widened := [wide for term in subjects.terms if (wide := widen(term.pattern)) != term.pattern]:
                loose.update(self.storing(SubjectSet.of(*widened) - subjects))
        if not loose:
            return {}
        written = SubjectSet.union(grants.subjects_of(channel) for channel in channels if channel.parts["publishers"])
        # An owner's `except` takes out its own instance only, so it may write more than the channel's other roles.
        owned = (channel.subjects for channel in channels if model.OWNER in channel.parts["publishers"])
        written |= SubjectSet.union(map(grants.instances.subjects, owned))
        return {name: (self.declared[name] & written).ordered() for name in loose}

    def faults(self) -> Iterator[Diagnostic]:
        policy = self._grants.policy
        for name, subjects in self.declared.items():
            place = policy.streams[name].place
            if not subjects and policy.streams[name].excepted:
                yield (place / "except").fault(f"stream {name!r} excepts all of its subjects", "narrow its `except`")
            for other in (other for other in self.storing(subjects) if other < name):
                yield self._overlap(other, name) if subjects <= self.declared[other] else self._overlap(name, other)
        for channel in policy.channels.values():
            subjects = self._grants.subjects_of(channel)
            for name in self.storing(subjects) if channel.parts["requesters"] else ():
                both = (subjects & self.declared[name]).terms[0].pattern
                cause = (
                    f"stream {name!r} stores the requests on {show(both)}, and its ack would be taken for the answer"
                )
                yield (channel.place / "requesters").fault(cause, f"add `{entry('except', both)}` to that stream")

    def _overlap(self, wider: str, narrower: str) -> Diagnostic:
        streams = self._grants.policy.streams
        both = self.declared[wider] & self.declared[narrower]
        cause = f"streams {wider!r} and {narrower!r} ({streams[narrower].place.span}) would both store {both.example()}"
        fix = f"add `{entry('except', *(term.pattern for term in both.terms))}` to one of them"
        return streams[wider].place.fault(cause, fix)

    def account(self, spec: model.Stream) -> Account:
        """It listens on one door whatever it stores, so neither it nor its JWT grows with the services."""
        account, declared = names.stream_account(spec.name), self.declared[spec.name]
        stream = Stream(
            name=spec.name,
            listens=(f"{names.DOOR}.>",),
            transform=Mapping(f"{names.DOOR}.>", ">"),
            republish=Mapping(">", f"{names.COPY}.>"),
            # Services dead-letter one event under one id, and only a stream with a source can keep both letters.
            sources=(Source(account, names.EMPTY_STREAM),) if spec.dead_letters else (),
            deduplicates=not spec.dead_letters,
            subjects=declared,
            holds=self.holds[spec.name],
            max_age=spec.max_age,
            max_bytes=spec.max_bytes,
            max_msgs=spec.max_msgs,
            drop_old=spec.drop_old,
        )
        holes = map(spell, spelt_out(hole for term in declared.terms for hole in term.holes))
        return Account(
            name=account,
            role="stream",
            exports=_EXPORTS,
            mappings=tuple(Mapping(f"{names.DOOR}.{hole}", f"{names.SINK}.{hole}") for hole in holes),
            streams=(Stream(name=names.EMPTY_STREAM), stream) if spec.dead_letters else (stream,),
        )
