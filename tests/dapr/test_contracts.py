"""Why the files are as they are: each test edits one thing, and shows what Dapr then does."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

from provision.diagnostics import Refused, Unreachable
from provision.sidecar import App, Daprd
from tests.support.dapr import eventually

POLICY = """
version: 1
name: shop
channels:
  orders: {subjects: [orders.>], publishers: [till], subscribers: [billing, audit]}
  dead: {subjects: [dlq.>], publishers: [till, billing]}
  unstored: {subjects: [chat], publishers: [plain], subscribers: [plain]}
streams:
  orders: {subjects: [orders.>]}
  dead: {subjects: [dlq.>], dead_letters: true}
services:
  till: {dapr: {}}
  billing: {dapr: {subscriptions: {topic: orders.>, route: /in, dead_letter: dlq.billing}}}
  audit: {dapr: {subscriptions: {topic: orders.>, route: /in}}}
  plain: {}
"""


@pytest.fixture
def platform(deploy):
    return deploy(POLICY)


def edit(platform, path, old, new):
    file = platform.out / "dapr" / path
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def fail(_):
    return "RETRY"


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("component.yaml", "value: new", "value: all", "already in use"),
        ("component.yaml", '"3s"', '"4s"', "already in use"),
        ("subscriptions.yaml", "orders.>", "orders.*", "subject"),
    ],
)
def test_a_subscription_must_repeat_its_consumers_settings(platform, file, old, new, said):
    edit(platform, f"audit/{file}", old, new)
    with pytest.raises(Unreachable, match=f"audit cannot subscribe to orders.*{said}"):
        platform.run("audit")


def test_the_health_check_passes_while_a_subscription_fails_and_our_start_waits_for_it(platform, monkeypatch):
    monkeypatch.setattr("provision.sidecar.daprd._Watcher.RETRIES", 20)
    resources, variables = platform.files("audit")
    resources = shutil.copytree(resources, platform.folder / "ahead")
    platform.apply(
        POLICY.replace("{subscriptions: {topic: orders.>, route: /in}}", "{subscriptions: {topic: orders.new}}")
    )
    daprd = Daprd("audit", resources, variables, app_port=platform.enter_context(App()).port)
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(platform.enter_context, daprd)
        eventually(lambda: any("Retry failed" in line for line in daprd.log))
        assert urlopen(f"http://127.0.0.1:{daprd.http_port}/v1.0/healthz").status == 204
        assert not starting.done()
        platform.apply(POLICY)
        starting.result()
    eventually(lambda: platform.consumers("audit")[0].get("push_bound"))


def test_a_publish_that_no_stream_stores_fails_and_yet_is_delivered(platform):
    client = platform.connect("plain")
    chat = platform.wait(client.subscribe("chat"))
    platform.wait(client.flush())
    with Daprd("plain", platform.out / "dapr" / "till", platform.files("plain")[1]) as daprd, pytest.raises(Refused):
        daprd.publish("chat", "hello")
    assert json.loads(platform.wait(chat.next_msg(30)).data)["data"] == "hello"


def test_two_components_of_one_name_stop_the_sidecar(platform):
    folder = platform.out / "dapr" / "till"
    (folder / "second.yaml").write_text((folder / "component.yaml").read_text())
    with pytest.raises(Unreachable, match=r"exited: .*pubsub"):
        platform.run("till")


def test_without_ack_wait_a_bad_message_comes_back_at_once(platform):
    edit(platform, "audit/component.yaml", '"3s"', '"0s"')
    platform.run("audit")
    platform.wait(platform.connect("till").request("orders.new", b"not JSON", timeout=30))
    eventually(lambda: platform.consumers("audit")[0]["delivered"]["consumer_seq"] > 100)


def test_messages_that_wait_in_the_sidecar_longer_than_ack_wait_come_twice(platform):
    (consumer,) = platform.consumers("audit")
    hasty = {"stream_name": "orders", "config": consumer["config"] | {"ack_wait": 200_000_000}}
    assert "error" not in platform.ask("stream.orders", f"CONSUMER.CREATE.orders.{consumer['name']}", hasty)
    till = platform.run("till")
    for number in range(8):
        till.daprd.publish("orders.new", number)
    audit = platform.run("audit", handler=lambda _: time.sleep(0.1))
    eventually(lambda: len(audit.app.events) > 8)


def test_an_events_id_makes_a_repeat_vanish_except_among_dead_letters(platform):
    till = platform.run("till").daprd
    for topic in ("orders.new", "orders.new", "dlq.till", "dlq.till"):
        url = f"http://127.0.0.1:{till.http_port}/v1.0/publish/pubsub/{topic}?metadata.cloudevent.id=same"
        assert urlopen(url, b"1").status == 204
    assert (platform.stored("orders"), platform.stored("dead")) == ({"orders.new": 1}, {"dlq.till": 2})


def test_a_resiliency_after_another_document_is_ignored_and_the_first_failure_is_final(platform):
    folder = platform.out / "dapr" / "billing"
    with (folder / "subscriptions.yaml").open("a") as file:
        file.write("---\n" + (folder / "resiliency.yaml").read_text())
    (folder / "resiliency.yaml").unlink()
    billing = platform.run("billing", handler=fail)
    platform.run("till").daprd.publish("orders.new")
    platform.settle("billing")
    assert len(billing.app.events) == 1 and platform.stored("dead") == {"dlq.billing": 1}


def test_a_dead_letter_topic_is_published_as_written(platform):
    (platform.out / "dapr" / "billing" / "subscriptions.yaml").unlink()
    app = platform.enter_context(App({"orders.>": "dlq.*"}, lambda _: "DROP"))
    platform.enter_context(Daprd("billing", *platform.files("billing"), app_port=app.port))
    platform.run("till").daprd.publish("orders.new")
    (subject,) = eventually(lambda: platform.stored("dead"))
    assert subject.endswith("dlq.*")
