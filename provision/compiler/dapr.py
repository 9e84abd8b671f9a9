"""A Dapr service's subscriptions, as consumers that the provisioner owns. The sidecar can create nothing."""

from hashlib import sha256

from provision.compiler import directory, retries
from provision.compiler.draft import Draft
from provision.compiler.fences import Unenforceable, entry
from provision.compiler.relay import add_relay
from provision.compiler.subscribing import Reading
from provision.diagnostics import BadInput, Diagnostic
from provision.plan import Account, Consumer, Sidecar, Subscription, names
from provision.policy import Grant, Policy, model
from provision.policy.document import Place
from provision.subjects import Pattern, SubjectSet, show, spell


def _digest(text: str, length: int) -> str:
    return sha256(text.encode()).hexdigest()[:length]


class SidecarCompiler:
    def __init__(self, policy: Policy, service: model.Service, draft: Draft, grant: Grant, reading: Reading) -> None:
        self.policy, self.service, self.draft, self.grant, self.reading = policy, service, draft, grant, reading
        self.storage = reading.storage
        self.faults: list[Diagnostic] = []

    def compile(self, dapr: model.Dapr, shared: dict[str, Account]) -> Sidecar:
        """`shared` takes the directory, if services with the same topics can share it."""
        retry_count = self._retry_count(dapr)
        topics = [self._filled(each.topic, number, "topic") for number, each in enumerate(dapr.subscriptions)]
        subscriptions, listed = [], {}
        for number, (declared, topic) in enumerate(zip(dapr.subscriptions, topics, strict=True)):
            subscription = self._subscription(number, declared, topic, retry_count)
            listed[subscription.alias] = subscription.topic, self._own_member(number, topics)
            subscriptions.append(subscription)
        if self.faults:
            raise BadInput(*self.faults)
        if dapr.runtime_topics:
            add_relay(self.draft, self.reading)
        elif listed:
            private = any(model.placeholders(each.topic) for each in dapr.subscriptions)
            owner = self.service.name if private else "_" + _digest(repr(sorted(listed.items())), 16)
            account = directory.directory(names.directory_account(owner), listed)
            if private:
                self.draft.helpers.append(account)
            else:
                shared[account.name] = account
            directory.consult(self.draft, account.name)
        return Sidecar(
            subscriptions=tuple(sorted(subscriptions, key=lambda each: each.alias)),
            runtime_topics=dapr.runtime_topics,
            retries=retry_count,
            retry_delay=retries.RETRY_DELAY,
            runtime_timing=retries.consumer_timing(retry_count) if dapr.runtime_topics else None,
        )

    def check_stored(self) -> None:
        for verb, granted in (("publish", self.grant.publish), ("subscribe to", self.grant.subscribe)):
            if unstored := granted - self.storage.everything:
                patterns = [term.pattern for term in unstored.terms]
                raise Unenforceable(
                    patterns[0],
                    f"uses Dapr and may {verb} {unstored.terms[0]}, which no stream stores, as Dapr needs",
                    f"add `{self.storage.entry_for(*patterns)}`, or keep this service out of the channel",
                )

    def _retry_count(self, dapr: model.Dapr) -> int:
        stated = {each.retries: n for n, each in enumerate(dapr.subscriptions) if each.retries is not None}
        if len(stated) > 1:
            cause = f"Dapr has one retry policy for an application, and this one states {sorted(stated)}"
            self._fault(max(stated.values()), "retries", cause, "give its subscriptions the same `retries`")
        return max(stated, default=retries.default_retries(dapr))

    def _subscription(self, number: int, declared: model.Subscription, topic: Pattern, tries: int) -> Subscription:
        name, alias = self.service.name, _digest(".".join(declared.topic), 10)
        receives = self.grant.subscribe.within(topic).ordered()
        if not receives:
            cause = f"{name} is granted nothing of {show(topic)}, so this subscription would never get a message"
            fix = "remove it, or name this service among a channel's `subscribers`, and see that no guard takes it away"
            self._fault(number, "topic", cause, fix)
        filters = self.reading.filters(topic)
        timing = retries.consumer_timing(
            tries, declared.handler_time, consumers=max(1, len(filters)), dead_letter=bool(declared.dead_letter)
        )
        consumer = names.consumer_name(name, alias)
        for stream, patterns in sorted(filters.items()):
            account = names.stream_account(stream)
            self.draft.consumers.append(
                Consumer(
                    account=account,
                    stream=stream,
                    name=consumer,
                    service=name,
                    topic=spell(topic),
                    filters=self.draft.in_order(map(spell, patterns)),
                    deliver=f"{names.DELIVER}.{name}.{alias}",
                    group=names.DAPR_DURABLE,
                    ack_wait=timing.ack_wait,
                    max_ack_pending=timing.max_ack_pending,
                )
            )
            # The consumers of one topic share a local subject, so the sidecar sees one.
            self.draft.use("stream", account, f"{names.DELIVER}.{name}.*", f"{names.DELIVER}.*")
            self.draft.acknowledge(account, stream, consumer)
        dead_letter = declared.dead_letter and self._dead_letter(number, declared.dead_letter, list(filters))
        return Subscription(
            alias=alias, topic=spell(topic), route=declared.route, dead_letter=dead_letter or None, receives=receives
        )

    def _dead_letter(self, number: int, template: model.Template, sources: list[str]) -> str:
        topic, name = self._filled(template, number, "dead_letter"), self.service.name
        subjects = entry("subjects", topic)
        if spell(topic) not in self.grant.publish:
            cause = f"{name} may not publish its dead letter {show(topic)}, so a failed message would loop"
            fix = f"add `channels: {{{name}-dead: {{{subjects}, publishers: [{name}]}}}}`"
            fix += ", and see that no guard forbids it"
            self._fault(number, "dead_letter", cause, fix)
        stream = next(iter(self.storage.storing(SubjectSet.of(topic))), None)
        if stream is None or stream in sources or not self.policy.streams[stream].dead_letters:
            fix = f"add `streams: {{{name}-dead: {{{subjects}, dead_letters: true}}}}`"
            fix += f", and `{entry('except', topic)}` to stream {stream!r}" if stream else ""
            cause = f"no stream marked `dead_letters` stores {show(topic)} apart from the messages that fail"
            self._fault(number, "dead_letter", cause, fix)
        return spell(topic)

    def _own_member(self, number: int, topics: list[Pattern]) -> str:
        """A subject of this topic alone, by which the directory tells it from the others."""
        topic, others = topics[number], SubjectSet.of(*topics[:number], *topics[number + 1 :]).ordered()
        if alone := SubjectSet.of(topic) - others:
            return alone.example()
        wider = " and ".join(show(term.pattern) for term in others.overlapping(topic))
        cause = f"{show(topic)} lies within this service's subscription to {wider}, and Dapr cannot tell them apart"
        self._fault(number, "topic", cause, "keep the wider subscription, and tell the messages apart in its handler")
        return ""

    def _filled(self, template: model.Template, number: int, key: str) -> Pattern:
        if filled := model.fill(template, self.service.values):
            return filled
        cause = f"{self.service.name} has no value for a `{{name}}` in {'.'.join(template)}"
        raise BadInput(*self.faults, self._place(number, key).fault(cause, "add it to this service's `vars`"))

    def _place(self, number: int, key: str) -> Place:
        return self.service.subscription_place(number) / key

    def _fault(self, number: int, key: str, cause: str, fix: str) -> None:
        self.faults.append(self._place(number, key).fault(cause, fix))
