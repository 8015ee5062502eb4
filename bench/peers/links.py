"""What only hivekad is timed at on slow links, each beside its floor. Usage: links.py DHTTOOL

Prints the seconds of each kind of work, and as "floor" the least that it could take.
"""

import json
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import hivekad
from delay_line import DelayLine
from far import ROUND_TRIP, seconds_for
from remote import Remote

MB = 1_000_000
SLOW_BITS_PER_SECOND = 10e6
STREAM_CHUNKS = 150
CHUNK = bytes(MB)
TCP_PORT = 4000


def value_of(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def drain(_caller: object, stream: hivekad.Stream) -> None:
    for _ in range(STREAM_CHUNKS):
        stream.receive_bytes()
    stream.write(b"!")


class Member:
    """Lives in a process of its own."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.stack = ExitStack()

    def join(self, seeds: list[str], is_client: bool = False) -> list[str]:
        listen = f"/ip4/{self.host}/tcp/0"
        self.dht = hivekad.DHT(seeds, host_maddrs=listen, client_mode=is_client)
        self.stack.enter_context(self.dht)
        self.endpoint = hivekad.Endpoint(self.dht)
        self.endpoint.add_handler("echo", lambda _caller, request: request)
        self.endpoint.add_stream_handler("drain", drain)
        return self.dht.get_visible_maddrs()

    def store(self, key: str, size: int) -> float:
        value = value_of(size)
        return seconds_for(lambda: self.dht.outcomes.store(key, value, ttl=600).replicas >= 5)

    def read(self, key: str, size: int) -> float:
        value = value_of(size)
        return seconds_for(lambda: self.dht.outcomes.get(key).found[0] == value)  # type: ignore[index]

    def read_beside_a_batch(self, key: str, size: int) -> list[float]:
        values = [value_of(1000)] * 4000
        batch = self.dht.store_many(range(4000), values, ttl=600, timeout=90, return_future=True)
        times = []
        while not batch.done():
            times.append(self.read(key, size))
            time.sleep(0.1)
        assert all(batch.result())
        return times

    def call_from_cold(self, seeds: list[str], peer: str) -> float:
        def start_and_call() -> object:
            self.join(seeds, is_client=True)
            return self.endpoint.call(peer, "echo", True)

        seconds = seconds_for(start_and_call)
        self.close()
        return seconds

    def run(self, *command: str) -> float:
        return seconds_for(subprocess.check_output, command)

    def stream(self, peer: str) -> float:
        def send() -> object:
            for _ in range(STREAM_CHUNKS):
                stream.send_bytes(CHUNK)
            return stream.read()

        with self.endpoint.open_stream(peer, "drain") as stream:
            return seconds_for(send)

    def listen_plainly(self) -> None:
        self.server = self.stack.enter_context(socket.create_server((self.host, TCP_PORT)))

    def drain_plainly(self) -> None:
        with self.server.accept()[0] as connection:
            while connection.recv(MB):
                pass

    def stream_plainly(self, host: str) -> float:
        def send() -> object:
            for _ in range(STREAM_CHUNKS):
                connection.sendall(CHUNK)
            connection.shutdown(socket.SHUT_WR)
            return connection.recv(1) == b""

        with socket.create_connection((host, TCP_PORT)) as connection:
            return seconds_for(send)

    def close(self) -> None:
        self.stack.close()


@contextmanager
def swarm(size: int, round_trip: float) -> Iterator[tuple[Any, Remote, list[Remote], list[str]]]:
    """Gives the network, a member that has not joined, those that have, and their addresses."""
    with ExitStack() as stack:
        line = stack.enter_context(closing(DelayLine(size + 1, round_trip)))
        client, *nodes = (
            stack.enter_context(closing(Remote(host, Member(host.address))))
            for host in line.machines
        )
        addresses: list[str] = []
        for node in nodes:
            addresses += node.call("join", addresses[:1])
        yield line, client, nodes, addresses


def report(work: str, seconds: float, floor: float) -> None:
    print(json.dumps({work: {"seconds": seconds, "floor": floor}}), flush=True)


def slow_link() -> None:
    round_trip = 0.04
    with swarm(5, round_trip) as (line, client, nodes, addresses):
        line.machines[0].limit(SLOW_BITS_PER_SECOND)
        client.call("join", addresses[:1], True)
        nodes[0].call("store", "small", 100)
        for size in 2, 8:
            one_copy = 8 * size * MB / SLOW_BITS_PER_SECOND
            report(f"Store{size}", client.call("store", str(size), size * MB), one_copy)
            report(f"Read{size}", client.call("read", str(size), size * MB), one_copy)
        report("Beside", max(client.call("read_beside_a_batch", "small", 100)), round_trip)


def far_away(dhttool: str) -> None:
    with swarm(8, ROUND_TRIP) as (line, client, nodes, addresses):
        seeds, peers = addresses[:1], [address.split("/")[-1] for address in addresses]
        for key in "abcde":
            nodes[0].call("store", key, 100)
        gets = [client.call("run", dhttool, "get", key, "--peer", *seeds) for key in "abcde"]
        report("Get", statistics.median(gets), ROUND_TRIP)
        calls = [client.call("call_from_cold", seeds, peer) for peer in peers[1:6]]
        report("Call", statistics.median(calls), ROUND_TRIP)

        nodes[1].call("listen_plainly")
        drained = nodes[1].start("drain_plainly")
        floor = nodes[0].call("stream_plainly", line.addresses[2])
        drained()
        report("Stream", nodes[0].call("stream", peers[1]), floor)


if __name__ == "__main__":
    slow_link()
    far_away(*sys.argv[1:])
