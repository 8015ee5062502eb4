"""Times a 64 MiB message and its answer, over Dask's TLS comm."""

import asyncio
import multiprocessing
import time
from multiprocessing.connection import Connection

import numpy
from distributed.comm import Comm, connect, listen
from distributed.protocol import to_serialize
from distributed.security import Security
from usage import report

MESSAGES = 15
SIZE = 64 << 20


async def serve(security: Security, parent: Connection) -> None:
    done = asyncio.Event()

    async def sink(comm: Comm) -> None:
        for _ in range(MESSAGES):
            await comm.write((await comm.read())["data"].nbytes)
        await comm.close()
        done.set()

    async with listen("tls://127.0.0.1:0", sink, **security.get_listen_args("worker")) as listener:
        parent.send(listener.contact_address)
        await done.wait()


async def measure(security: Security, address: str) -> None:
    comm = await connect(address, **security.get_connection_args("worker"))
    data = numpy.random.default_rng(1).integers(0, 256, SIZE, dtype=numpy.uint8)
    times = []
    for _ in range(MESSAGES):
        start = time.perf_counter()
        await comm.write({"data": to_serialize(data)})
        assert await comm.read() == SIZE
        times.append(time.perf_counter() - start)
    await comm.close()
    report("Message64MiB", times)


def main() -> None:
    security = Security.temporary()
    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("fork").Process(
        target=lambda: asyncio.run(serve(security, theirs)), daemon=True
    )
    server.start()
    asyncio.run(measure(security, ours.recv()))
    server.join()


if __name__ == "__main__":
    main()
