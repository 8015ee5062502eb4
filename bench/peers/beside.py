"""Times one feature beside its fastest peer or a floor, for the table of all features."""

import json
import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]

# Each pair runs for about this many seconds, and at least three times.
SECONDS = 0.5


def report_beside(title: str, seconds: float, floor_title: str, floor: float) -> None:
    print(json.dumps({f"{title}\t{floor_title}": {"seconds": seconds, "floor": floor}}), flush=True)


def seconds_of(work: Work) -> float:
    start = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - start
    if result is None or result is False:
        raise RuntimeError(f"{work} gave {result}")
    return seconds


def beside(title: str, ours: Work, floor_title: str, floor: Work) -> None:
    """Each returns None or False if it has failed. They take turns, after one to warm up."""
    pairs: list[tuple[float, float]] = []
    end = time.perf_counter() + SECONDS
    while len(pairs) < 4 or time.perf_counter() < end:
        pairs.append((seconds_of(ours), seconds_of(floor)))
    our_times, floor_times = zip(*pairs[1:], strict=True)
    report_beside(title, statistics.median(our_times), floor_title, statistics.median(floor_times))
