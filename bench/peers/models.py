"""Sends a model from one host to many, on equal links. Usage: models.py MIB HOSTS SUBJECT...

The subjects are hivekad; tcp, which is one plain transfer to one host; and libtorrent-tcp and
libtorrent-utp, each also with -super at its end for super-seeding. Each prints:
  seconds   until the last fetcher has ended
  copies    that the origin sent on its wire
  received  the copies that arrived on a fetcher's wire, on average
  cores     the CPU time of all the processes, for each of those seconds
  line      the part of `cores` that is the test network's
  late      the seconds by which the test network delivered a packet too late, on average
"""

import json
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from model_swarm import MIB, ModelSwarm
from usage import cpu_seconds

# Returns when every fetcher has the model. All that comes before it is not timed.
Transfer = Callable[[], object]


@contextmanager
def tcp(swarm: ModelSwarm) -> Iterator[Transfer]:
    [host] = swarm.fetchers
    with swarm.origin:
        server = socket.create_server((swarm.origin.address, 0))
    server.settimeout(swarm.patience)

    def send() -> None:
        with server.accept()[0] as connection, swarm.model.open("rb") as file:
            connection.sendfile(file)

    def receive() -> None:
        with host:
            connection = socket.create_connection(server.getsockname(), swarm.patience)
        with connection, connection.makefile("rb") as stream:
            swarm.output(host).write_bytes(stream.read())

    with server, ThreadPoolExecutor() as pool:
        pool.submit(send)
        yield receive


@contextmanager
def hivekad(swarm: ModelSwarm) -> Iterator[Transfer]:
    def transfer() -> None:
        for _, errors in swarm.finish([swarm.fetch(host) for host in swarm.fetchers]):
            sys.stderr.write(errors)

    swarm.serve()
    yield transfer


def libtorrent(
    swarm: ModelSwarm, transport: str, super_seeding: bool = False
) -> AbstractContextManager[Transfer]:
    # Imported here, so that the other subjects run in any Python.
    from torrents import sessions

    return sessions(swarm, transport, super_seeding)


SUBJECTS: dict[str, Callable[[ModelSwarm], AbstractContextManager[Transfer]]] = {
    "tcp": tcp,
    "hivekad": hivekad,
    "libtorrent-tcp": partial(libtorrent, transport="tcp"),
    "libtorrent-utp": partial(libtorrent, transport="utp"),
    "libtorrent-tcp-super": partial(libtorrent, transport="tcp", super_seeding=True),
    "libtorrent-utp-super": partial(libtorrent, transport="utp", super_seeding=True),
}


def counters(swarm: ModelSwarm) -> dict[str, float]:
    ended = os.times()
    received = sum(host.down.bytes for host in swarm.fetchers)
    return {
        "seconds": time.monotonic(),
        "copies": swarm.origin.up.bytes / swarm.size,
        "received": received / swarm.size / len(swarm.fetchers),
        "cores": cpu_seconds() + ended.children_user + ended.children_system,
        "line": time.process_time(),
    }


def measure(name: str, mib: int, hosts: int) -> dict[str, float]:
    subject = SUBJECTS[name]
    with ModelSwarm(1 if subject is tcp else hosts, mib * MIB) as swarm:
        with subject(swarm) as transfer:
            before = counters(swarm)
            transfer()
            figure = {key: value - before[key] for key, value in counters(swarm).items()}
        swarm.check_outputs()
    for key in "cores", "line":
        figure[key] /= figure["seconds"]
    figure["late"] = swarm.line.seconds_late / swarm.line.packets
    return {key: float(f"{value:.4g}") for key, value in figure.items()}


def main(mib: str, hosts: str, *names: str) -> None:
    for name in names:
        print(json.dumps({name: measure(name, int(mib), int(hosts))}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
