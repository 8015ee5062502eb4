"""What the workers share: the CPU time of a family of processes, and how figures are printed."""

import json
import os
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path


def family(pid: int) -> Iterator[int]:
    """The process and its descendants, since a stock node is several."""
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def cpu_seconds(pid: int | None = None) -> float:
    # Linux numbers the CPU clock of a process in this way.
    return sum(time.clock_gettime(~member << 3 | 2) for member in family(pid or os.getpid()))


def resident_mib(pid: int) -> float:
    pages = sum(int(Path(f"/proc/{member}/statm").read_text().split()[1]) for member in family(pid))
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def report(
    work: str, times: Sequence[float], cpu: float | None = None, wall: float | None = None
) -> None:
    """Prints one line of seconds for each call. With `wall`, the calls overlapped."""
    figure = {
        "seconds": wall / len(times) if wall else statistics.median(times),
        "p99": sorted(times)[len(times) * 99 // 100],
        "cpu": cpu and cpu / len(times),
    }
    print(json.dumps({work: figure}), flush=True)
