import asyncio

from provision.broker import Endpoint, connect
from provision.credentials import Issuer
from tests.support.broker import synchronous


@synchronous
async def test_a_login_that_is_pinged_before_it_is_answered_is_made_again():
    """A real server does this only when a login takes seconds, as it does among thousands."""
    first_words = [b"PING\r\n", b""]

    async def serve(reader, writer):
        writer.write(b'INFO {"max_payload": 1024, "version": "2.15.3"}\r\n' + first_words.pop(0))
        async for line in reader:
            writer.write(b"PONG\r\n" * (line == b"PING\r\n"))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"nats://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        client = await connect(Endpoint((url,)), Issuer("00" * 32).user("till", 1))
        await client.flush()
        await client.close()
    assert not first_words
