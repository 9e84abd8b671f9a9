"""The server lets a client publish a subject with a `*` in it, and then cannot strip the door from it."""

from tests.support.broker import Heard, as_sidecar, ask, held, plan_of, started, store, synchronous, until

POLICY = {
    "version": 1,
    "name": "stars",
    "channels": {
        "all": {"subjects": ["a.>"], "publishers": ["writer"]},
        "some": {"subjects": ["*.a.>"], "subscribers": ["reader"]},
    },
    "streams": {"all": {"subjects": [">"]}},
    "services": {"writer": {}, "reader": {"dapr": {"subscriptions": [{"topic": "*.a.>"}]}}},
}


@synchronous
async def test_it_reaches_no_reader_of_another_part_of_the_stream():
    async with started(plan_of(POLICY)) as broker:
        reader, delivered = await as_sidecar(broker, "reader")
        copied = await Heard().listen(reader, "*.a.>")
        await reader.flush()
        await store(await broker.connect("writer"), "a.secret.*", "a.a.control")
        await until(lambda: "a.a.control" in delivered and "a.a.control" in copied)
        assert len(await held(broker, "all")) == 2
        assert delivered == copied == ["a.a.control"]
        # The permissions are not what stopped it: the consumer never took it up.
        consumer = await ask(broker, "stream.all", f"CONSUMER.INFO.all.{broker.plan.consumers[0].name}")
        assert consumer["delivered"]["consumer_seq"] == 1
