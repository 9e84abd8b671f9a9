"""`pulumi-resource-provision`, the program that Pulumi starts."""

import gc
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

_THREADS = 64


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[-1].startswith("-"):
        sys.exit("Pulumi starts this program. Run `pulumi up` in stacks/.")
    gc.set_threshold(1_000_000)
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))  # How the engine says that it is done with us.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # It would log each time that a server is started.
    # It is slow to import, and nats-py needs it for WebSockets only.
    sys.modules["aiohttp"] = None  # type: ignore[assignment]
    import grpc

    from provision.deploy.servicer import Servicer
    from provision.deploy.wire import LARGE_MESSAGES, provider_rpc

    server = grpc.server(ThreadPoolExecutor(_THREADS), options=LARGE_MESSAGES)
    provider_rpc.add_ResourceProviderServicer_to_server(Servicer(sys.argv[-1]), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # The engine holds the other end. Were we to outlive a killed one, we would race the run that comes next.
    sys.stdin.buffer.read()
    os._exit(1)
