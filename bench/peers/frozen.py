"""Reads from 20 nodes, of which 4 have just been stopped by SIGSTOP. Usage: frozen.py SUBJECT"""

import multiprocessing
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

from subjects import SUBJECTS, require
from usage import report

NODES = 20
FROZEN = 4
KEYS = 200
# Reads begin on a schedule, so that a slow one does not hide those that it would have delayed.
SECONDS_BETWEEN_READS = 0.05


def serve(subject: str, seeds: list[str], parent: Connection) -> None:
    os.setpgid(0, 0)
    node = SUBJECTS[subject](seeds)
    parent.send(node.addresses())
    parent.recv()
    node.close()


def main(subject: str) -> None:
    context = multiprocessing.get_context("fork")
    __import__("hivemind" if subject == "hivemind" else "hivekad")  # Once, for all the forks.
    with ExitStack() as stack:
        seeds: list[str] = []
        groups = []
        for _ in range(NODES - 2):
            ours, theirs = context.Pipe()
            process = context.Process(target=serve, args=(subject, seeds, theirs))
            process.start()
            assert process.pid is not None
            groups.append(process.pid)
            stack.callback(process.join)
            stack.callback(ours.send, None)
            addresses = ours.recv()
            seeds = seeds or addresses
        writer, reader = SUBJECTS[subject](seeds), SUBJECTS[subject](seeds)
        stack.callback(writer.close)
        stack.callback(reader.close)
        require(sum(writer.store_many(range(KEYS))) == KEYS)
        for group in groups[-FROZEN:]:
            os.killpg(group, signal.SIGSTOP)
            stack.callback(os.killpg, group, signal.SIGCONT)

        def time_read(key: int, start: float, future: Any) -> float:
            require(reader.has_value(future.result(), key))
            return time.perf_counter() - start

        with ThreadPoolExecutor(KEYS) as pool:
            reads = []
            for key in range(KEYS):
                reads.append(
                    pool.submit(time_read, key, time.perf_counter(), reader.read(key, True))
                )
                time.sleep(SECONDS_BETWEEN_READS)
            times = [read.result() for read in reads]
            # The mean, since about half of the reads meet a frozen node, and the median would jump.
            report("Read", times, wall=sum(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
