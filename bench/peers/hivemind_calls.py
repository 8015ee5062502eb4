"""Times a small unary call between two stock hivemind processes."""

import asyncio
import sys
import time

import uvloop
from hivemind.p2p import P2P, P2PContext, PeerID
from hivemind.proto.test_pb2 import TestRequest as Number
from usage import report

CALLS = 2000


async def square(request: Number, _: P2PContext) -> Number:
    return Number(number=request.number**2)


async def serve() -> None:
    p2p = await P2P.create(nat_port_map=False)
    await p2p.add_protobuf_handler("square", square, Number)
    print((await p2p.get_visible_maddrs())[0], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await p2p.shutdown()


async def measure() -> None:
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(
        sys.executable, __file__, "serve", stdin=pipe, stdout=pipe
    )
    assert server.stdout and server.stdin
    address = (await server.stdout.readline()).decode().strip()
    p2p = await P2P.create(initial_peers=[address], nat_port_map=False)
    callee = PeerID.from_base58(address.rsplit("/", 1)[1])
    times = []
    for _ in range(CALLS):
        start = time.perf_counter()
        reply = await p2p.call_protobuf_handler(callee, "square", Number(number=10), Number)
        times.append(time.perf_counter() - start)
        assert reply.number == 100
    report("SmallCall", times)
    await p2p.shutdown()
    server.stdin.close()
    await server.wait()


if __name__ == "__main__":
    uvloop.run(serve() if sys.argv[1:] else measure())
