"""Drives 16 nodes from this process. Usage: swarm.py SUBJECT calls|batches"""

import random
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from subjects import SUBJECTS, require
from usage import cpu_seconds, report

NODES = 16
IN_FLIGHT = 64
BATCH = 64
KEYS_IN_BATCHES = 16_384
# hivemind would need minutes for all of them.
SECONDS_FOR_BATCHES = 10


def one_by_one(work: str, items: Iterable[Any], call: Callable[[Any], object]) -> None:
    times = []
    cpu = cpu_seconds()
    for item in items:
        start = time.perf_counter()
        require(call(item))
        times.append(time.perf_counter() - start)
    report(work, times, cpu_seconds() - cpu)


def many_at_once(
    work: str, keys: Iterable[int], begin: Callable[[int], Any], check: Callable[[Any, int], bool]
) -> None:
    times = []
    window: deque[tuple[int, float, Any]] = deque()

    def finish_oldest() -> None:
        key, begun, future = window.popleft()
        require(check(future.result(), key))
        times.append(time.perf_counter() - begun)

    cpu, start = cpu_seconds(), time.perf_counter()
    for key in keys:
        if len(window) == IN_FLIGHT:
            finish_oldest()
        window.append((key, time.perf_counter(), begin(key)))
    while window:
        finish_oldest()
    wall = time.perf_counter() - start
    report(work, times, cpu_seconds() - cpu, wall)


class Work:
    def __init__(self, nodes: list[Any]) -> None:
        self.nodes = nodes
        self.random = random.Random(1)
        self.writers: list[int] = []

    def new_keys(self) -> Iterator[int]:
        """For two seconds, and at least 256, each with a random writer."""
        first, end = len(self.writers), time.monotonic() + 2
        while len(self.writers) < first + 256 or time.monotonic() < end:
            self.writers.append(self.random.randrange(NODES))
            yield len(self.writers) - 1

    def store(self, key: int, return_future: bool = False) -> Any:
        return self.nodes[self.writers[key]].store(key, return_future)

    def read(self, key: int, return_future: bool = False) -> Any:
        reader = (self.writers[key] + self.random.randrange(1, NODES)) % NODES
        return self.nodes[reader].read(key, return_future)

    def calls(self) -> None:
        has_value = self.nodes[0].has_value
        one_by_one("Store", self.new_keys(), self.store)
        first = len(self.writers)
        one_by_one("Read", range(first), lambda key: has_value(self.read(key), key))
        many_at_once(
            "StoreInFlight", self.new_keys(), lambda key: self.store(key, True), lambda ok, _: ok
        )
        keys = range(first, len(self.writers))
        many_at_once("ReadInFlight", keys, lambda key: self.read(key, True), has_value)

    def batches(self) -> None:
        writer, reader = self.nodes[:2]
        batches: list[range] = []

        def new_batches() -> Iterator[range]:
            end = time.monotonic() + SECONDS_FOR_BATCHES
            while len(batches) * BATCH < KEYS_IN_BATCHES and time.monotonic() < end:
                batches.append(range(len(batches) * BATCH, (len(batches) + 1) * BATCH))
                yield batches[-1]

        one_by_one("StoreBatch", new_batches(), lambda keys: sum(writer.store_many(keys)) == BATCH)
        one_by_one(
            "ReadBatch",
            batches,
            lambda keys: sum(map(reader.has_value, reader.read_many(keys), keys)) == BATCH,
        )


def main(subject: str, part: str) -> None:
    with ExitStack() as stack:
        nodes: list[Any] = []
        for _ in range(NODES):
            nodes.append(SUBJECTS[subject](nodes[0].addresses() if nodes else []))
            stack.callback(nodes[-1].close)
        {"calls": Work.calls, "batches": Work.batches}[part](Work(nodes))


if __name__ == "__main__":
    main(*sys.argv[1:])
