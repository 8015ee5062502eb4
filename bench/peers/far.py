"""A node on each machine of a slow network. Usage: far.py SUBJECT NODES LOSS...

Prints the seconds of each kind of work, at each share of lost packets.
"""

import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from delay_line import DelayLine
from remote import Remote
from subjects import SUBJECTS
from usage import report

ROUND_TRIP = 0.1
KEYS = 15
COLD_STARTS = 5
JOINS_AT_ONCE = 8
# Routing tables fill for a while after the joins.
SETTLING_SECONDS = 8


def seconds_for(work: Callable[..., object], *arguments: Any) -> float:
    """A call that fails counts as endless. OpenDHT can miss a key in so young a swarm."""
    start = time.perf_counter()
    is_right = work(*arguments)
    return time.perf_counter() - start if is_right else math.inf


class Member:
    """Lives in a process of its own."""

    def __init__(self, subject: str, host: str) -> None:
        self.subject, self.host = SUBJECTS[subject], host
        self.node: Any = None

    def join(self, seeds: list[str]) -> list[str]:
        self.node = self.subject.on(self.host, seeds)
        return list(self.node.addresses())

    def has(self, key: int) -> bool:
        return bool(self.node.has_value(self.node.read(key), key))

    def store(self, keys: range) -> list[float]:
        return [seconds_for(self.node.store, key) for key in keys]

    def read(self, keys: range) -> list[float]:
        return [seconds_for(self.has, key) for key in keys]

    def miss(self, keys: range) -> list[float]:
        return [seconds_for(lambda it: not self.node.read(it), key) for key in keys]

    def read_from_cold(self, seeds: list[str], key: int) -> float:
        def start_and_read() -> bool:
            self.node = self.subject.on(self.host, seeds, is_client=True)
            return self.has(key)

        seconds = seconds_for(start_and_read)
        self.close()
        return seconds

    def close(self) -> None:
        if self.node is not None:
            self.node.close()
        self.node = None


def main(subject: str, nodes: str, *losses: str) -> None:
    if subject == "hivemind":
        __import__(subject)  # Once, for all the forks.
    with ExitStack() as stack:
        line = stack.enter_context(closing(DelayLine(int(nodes) + 1, ROUND_TRIP)))
        client, seed, *others = (
            stack.enter_context(closing(Remote(host, Member(subject, host.address))))
            for host in line.machines
        )
        seeds = seed.call("join", [])
        for first in range(0, len(others), JOINS_AT_ONCE):
            for reply in [it.start("join", seeds) for it in others[first : first + JOINS_AT_ONCE]]:
                reply()
        time.sleep(SETTLING_SECONDS)
        for number, loss in enumerate(losses):
            line.set_loss(float(loss))
            keys = range(number * KEYS, (number + 1) * KEYS)
            report(f"Store {loss}", others[0].call("store", keys))
            report(f"Read {loss}", others[-1].call("read", keys))
            report(f"Miss {loss}", others[-1].call("miss", range(-keys.stop, -keys.start)))
            starts = [client.call("read_from_cold", seeds, key) for key in keys[:COLD_STARTS]]
            report(f"Cold {loss}", starts)
        line.set_loss(0)
        for reply in [it.start("close") for it in (seed, *others)]:
            reply()


if __name__ == "__main__":
    main(*sys.argv[1:])
