"""Times a barrier on torch's TCPStore, whose master is this process.

Usage: torch_barrier.py RANKS ROUNDS
"""

import multiprocessing
import sys
import time
from multiprocessing.queues import SimpleQueue

from torch.distributed import TCPStore
from usage import report

WARM_UP_ROUNDS = 3


def run_rank(rank: int, size: int, rounds: int, ports: "SimpleQueue[int]") -> None:
    store = TCPStore("127.0.0.1", ports.get())
    times = []
    for number in range(WARM_UP_ROUNDS + rounds):
        start = time.perf_counter()
        if store.add(f"count/{number}", 1) == size:
            store.set(f"done/{number}", "")
        store.wait([f"done/{number}"])
        times.append(time.perf_counter() - start)
    if rank == 0:
        report(str(size), times[WARM_UP_ROUNDS:])


def main(size: int, rounds: int) -> None:
    # Forked before the master has threads, so that torch is imported only once.
    context = multiprocessing.get_context("fork")
    ports = context.SimpleQueue()
    ranks = [context.Process(target=run_rank, args=(r, size, rounds, ports)) for r in range(size)]
    for rank in ranks:
        rank.start()
    master = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    for _ in ranks:
        ports.put(master.port)
    for rank in ranks:
        rank.join()
    sys.exit(any(rank.exitcode for rank in ranks))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
