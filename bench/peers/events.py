"""Events between two processes on loopback, each beside its floor. Usage: events.py DHTTOOL

The floor is the same work on a bare TCP connection: the sender packs each payload with the msgpack
package and sends it, and the receiver unpacks it and calls the same handler. Nothing is encrypted
or acknowledged there. The second floor has a buffer, which holds payloads back until it is full.
"""

import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from typing import Any

import hivekad
import msgpack
from beside import report_beside
from remote import Remote

LOOPBACK = "127.0.0.1"
REPEATS = 5
ECHOES = 2000
FLOORS = "msgpack on a socket", "the same through a buffer of 64 KiB"
BLOB = random.Random(1).randbytes(1 << 20)
# How many events each kind of work has, and the payload of each. None fills a sender's buffer.
WORKS: dict[str, tuple[int, Callable[[int], dict[str, Any]]]] = {
    "100,000 small events": (100_000, lambda step: {"step": step, "loss": 0.5}),
    "10,000 events of 1 kB": (
        10_000,
        lambda step: {"step": step, "lines": ["a line of a log " * 4] * 16},
    ),
    "50 events of 1 MiB": (50, lambda step: {"step": step, "blob": BLOB}),
}


class Counter:
    """The handler. It checks the order, and notes when the last payload came."""

    def __init__(self, count: int) -> None:
        self.count, self.seen, self.done = count, 0, threading.Event()

    def take(self, payload: Any) -> None:
        assert payload["step"] == self.seen
        self.seen += 1
        if self.seen == self.count:
            self.ended = time.monotonic()
            self.done.set()

    def end(self) -> float:
        assert self.done.wait(20), f"only {self.seen} of {self.count} events came in order"
        return self.ended


def payloads_from(connection: socket.socket) -> Iterator[Any]:
    unpacker = msgpack.Unpacker()
    while data := connection.recv(1 << 18):
        unpacker.feed(data)
        yield from unpacker


class Receiver:
    """Lives in a process of its own."""

    def __init__(self) -> None:
        self.stack = ExitStack()

    def start(self) -> tuple[list[str], int]:
        dht = self.stack.enter_context(hivekad.DHT(host_maddrs=f"/ip4/{LOOPBACK}/tcp/0"))
        self.events = hivekad.Events(dht)
        self.events.on("steps", lambda event: self.counter.take(event.payload))
        self.events.on("ping", lambda event: self.events.emit("pong", event.payload))
        self.server = self.stack.enter_context(socket.create_server((LOOPBACK, 0)))
        return dht.get_visible_maddrs(), self.server.getsockname()[1]

    def expect(self, count: int) -> None:
        self.counter = Counter(count)

    def end(self) -> float:
        return self.counter.end()

    def wait_for_pongs(self) -> None:
        self.events.wait_for_subscribers("pong", 1)

    def receive_plainly(self) -> float:
        with self.server.accept()[0] as connection:
            for payload in payloads_from(connection):
                self.counter.take(payload)
        return self.end()

    def echo_plainly(self) -> None:
        with self.server.accept()[0] as connection:
            for payload in payloads_from(connection):
                connection.sendall(msgpack.packb(payload))

    def close(self) -> None:
        self.stack.close()


class Sender:
    def __init__(self, receiver: Remote, dhttool: str, stack: ExitStack) -> None:
        self.receiver, self.dhttool = receiver, dhttool
        self.seeds, self.port = receiver.call("start")
        dht = stack.enter_context(hivekad.DHT(self.seeds, host_maddrs=f"/ip4/{LOOPBACK}/tcp/0"))
        self.events = hivekad.Events(dht)
        for topic in "steps", "ping":
            self.events.wait_for_subscribers(topic, 1)

    def send(self, payloads: list[Any]) -> float:
        self.receiver.call("expect", len(payloads))
        start = time.monotonic()
        for payload in payloads:
            self.events.emit("steps", payload)
        return float(self.receiver.call("end") - start)

    def send_plainly(self, payloads: list[Any], buffer_bytes: int) -> float:
        self.receiver.call("expect", len(payloads))
        ended = self.receiver.start("receive_plainly")
        pack = msgpack.Packer().pack
        with (
            socket.create_connection((LOOPBACK, self.port)) as connection,
            connection.makefile("wb", buffer_bytes) as file,
        ):
            send = file.write if buffer_bytes else connection.sendall
            start = time.monotonic()
            for payload in payloads:
                send(pack(payload))
        return float(ended() - start)

    def floors(self, payloads: list[Any]) -> tuple[float, float]:
        return self.send_plainly(payloads, 0), self.send_plainly(payloads, 1 << 16)

    def echo(self) -> float:
        """The time there and back, when each event is emitted by the last one's handler."""
        counter = Counter(ECHOES)

        def on_pong(event: hivekad.Event) -> None:
            counter.take(event.payload)
            if counter.seen < ECHOES:
                self.events.emit("ping", {"step": counter.seen})

        self.events.on("pong", on_pong)
        self.receiver.call("wait_for_pongs")
        start = time.monotonic()
        self.events.emit("ping", {"step": 0})
        return (counter.end() - start) / ECHOES

    def echo_plainly(self) -> float:
        counter, echoed = Counter(ECHOES), self.receiver.start("echo_plainly")
        with socket.create_connection((LOOPBACK, self.port)) as connection:
            pongs = payloads_from(connection)
            start = time.monotonic()
            for step in range(ECHOES):
                connection.sendall(msgpack.packb({"step": step}))
                counter.take(next(pongs))
        echoed()
        return (counter.end() - start) / ECHOES

    def send_to_dhttool(self, topic: str, payloads: list[Any]) -> float:
        command = [self.dhttool, "listen", topic, "--count", str(len(payloads)), "--peer"]
        with (
            tempfile.TemporaryFile("w+") as output,
            subprocess.Popen([*command, *self.seeds, "--timeout", "20s"], stdout=output) as tool,
        ):
            self.events.wait_for_subscribers(topic, 1)
            start = time.monotonic()
            for payload in payloads:
                self.events.emit(topic, payload)
            assert tool.wait() == 0
            seconds = time.monotonic() - start
            output.seek(0)
            assert output.read().splitlines() == [repr(payload) for payload in payloads]
        return seconds

    def run_dhttool(self, *words: str) -> float:
        start = time.monotonic()
        subprocess.check_output([self.dhttool, *words, "--peer", *self.seeds])
        return time.monotonic() - start

    def send_from_dhttool(self) -> float:
        self.receiver.call("expect", 1)
        seconds = self.run_dhttool("emit", "steps", "{'step': 0}", "--value-as", "literal")
        self.receiver.call("end")
        return seconds


def report(
    title: str, rounds: Sequence[tuple[float, ...]], floors: tuple[str, ...] = FLOORS
) -> None:
    ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
    for floor, seconds in zip(floors, theirs, strict=False):
        report_beside(title, ours, floor, seconds)


def main(dhttool: str) -> None:
    with ExitStack() as stack:
        receiver = stack.enter_context(closing(Remote(nullcontext(), Receiver())))
        sender = Sender(receiver, dhttool, stack)
        payloads = {work: list(map(make, range(count))) for work, (count, make) in WORKS.items()}
        repeats = range(REPEATS)
        for work, batch in payloads.items():
            report(work, [(sender.send(batch), *sender.floors(batch)) for _ in repeats])
        report("An event and its echo", [(sender.echo(), sender.echo_plainly())])
        small = payloads["100,000 small events"]
        report(
            "100,000 small events to `dhttool listen`",
            [(sender.send_to_dhttool(str(n), small), *sender.floors(small)) for n in repeats],
        )
        store = ("store", "key", "value", "--ttl", "60s")
        rounds = [(sender.send_from_dhttool(), sender.run_dhttool(*store)) for _ in range(9)]
        report("`dhttool emit`", rounds, ("`dhttool store`",))


if __name__ == "__main__":
    main(*sys.argv[1:])
