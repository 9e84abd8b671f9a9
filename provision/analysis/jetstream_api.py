"""Which requests to the JetStream API hand out a stream's messages, or make something that does."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from provision.subjects import Pattern, SubjectSet, Term, meet, parse, spell

API = parse("$JS.API.>")
Use = Literal["consumer", "pull", "get", "snapshot", "stream"]


class _Form(NamedTuple):
    use: Use
    pattern: Pattern
    stream_at: int

    @staticmethod
    def of(use: Use, text: str) -> "_Form":
        return _Form(use, parse(f"$JS.API.{text.format('*')}"), text.split(".").index("{}") + 2)


# A last `>` is a filter, which the server holds the request to.
_FORMS = (
    _Form.of("consumer", "CONSUMER.CREATE.{}"),
    _Form.of("consumer", "CONSUMER.CREATE.{}.*"),
    _Form.of("consumer", "CONSUMER.DURABLE.CREATE.{}.*"),
    _Form.of("consumer", "CONSUMER.CREATE.{}.*.>"),
    _Form.of("get", "DIRECT.GET.{}"),
    _Form.of("get", "DIRECT.GET.{}.>"),
    _Form.of("get", "STREAM.MSG.GET.{}"),
    _Form.of("pull", "CONSUMER.MSG.NEXT.{}.*"),
    _Form.of("stream", "STREAM.CREATE.{}"),
    _Form.of("stream", "STREAM.UPDATE.{}"),
    _Form.of("snapshot", "STREAM.SNAPSHOT.{}"),
)


class Request(NamedTuple):
    """In `subject`, the tokens before the filter are concrete."""

    use: Use
    subject: str
    stream: str
    any_stream: bool  # Whether `stream` is only an example.
    consumer: str | None  # None if the request names none, or may name any.
    filter: Pattern | None  # The widest that the subject may end in; None if the client chooses it in the body.

    @property
    def steers(self) -> bool:
        """Whether the client chooses a subject to which the server then publishes."""
        return self.use in ("consumer", "stream", "snapshot")


def requests_in(subjects: SubjectSet, streams: Collection[str], *, unlisted: bool) -> Iterator[Request]:
    """The requests among the subjects that work on these streams and, if `unlisted`, on any other."""
    if not (requests := subjects.within(API)):
        return
    for form in _FORMS:
        for term in requests.within(form.pattern).terms:
            named = term.pattern[form.stream_at]
            if unlisted or form.use == "stream" or named in streams:
                yield _request(form, term)
            for name in streams if named == "*" and form.use != "stream" else ():
                pattern = (*term.pattern[: form.stream_at], name, *term.pattern[form.stream_at + 1 :])
                if narrowed := Term.of(pattern, term.holes):
                    yield _request(form, narrowed)


def _request(form: _Form, term: Term) -> Request:
    tokens, pinned = term.example().split("."), None
    if form.pattern[-1] == ">":
        # A permission takes a published `*` or `>` for a plain token, and the filter takes it for a wildcard.
        start, free = len(form.pattern) - 1, meet(term.pattern, ("*",) * len(tokens)) or ()
        pinned = (*free[start:-1], ">" if free[-1] == "*" else free[-1])
        tokens[start:] = [spell(pinned)]
    is_named = form.use in ("consumer", "pull") and len(form.pattern) > form.stream_at + 1
    consumer = tokens[form.stream_at + 1] if is_named and term.pattern[form.stream_at + 1] != "*" else None
    any_stream = term.pattern[form.stream_at] == "*"
    return Request(form.use, ".".join(tokens), tokens[form.stream_at], any_stream, consumer, pinned)
