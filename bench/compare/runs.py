"""Runs the programs that measure, in alternation, and gathers their figures."""

import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

WORKERS = Path(__file__).resolve().parents[1] / "peers"
ROUNDS = int(os.environ.get("HIVEKAD_BENCH_ROUNDS", "3"))

# Has "seconds" for each call, and may have "p99", "cpu" and others.
Figure = dict[str, float]
# One run of one subject, which gives a figure for each kind of work.
Run = Callable[[], Mapping[str, Figure]]


@dataclass(frozen=True)
class Places:
    """The build folder, and the interpreter that has each library."""

    build: Path
    hivekad: str
    hivemind: str
    opendht: str
    dask: str
    libtorrent: str


class Rounds(list[Figure]):
    def median(self, name: str = "seconds") -> float:
        return statistics.median(figure[name] for figure in self)

    def spread(self, name: str = "seconds") -> float:
        """Half of the range, as a part of the median."""
        values = [figure[name] for figure in self]
        return (max(values) - min(values)) / 2 / self.median(name)

    def has(self, name: str) -> bool:
        return all(figure.get(name) for figure in self)


# By work, and then by subject.
Results = dict[str, dict[str, Rounds]]


def alternate(subjects: Mapping[str, Run], rounds: int = ROUNDS) -> Results:
    results: Results = defaultdict(lambda: defaultdict(Rounds))
    for number in range(rounds):
        for subject, run in subjects.items():
            print(f"round {number + 1} of {rounds}: {subject}", file=sys.stderr, flush=True)
            for work, figure in run().items():
                results[work][subject].append(figure)
    return results


def output_of(*command: object) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def worker(*command: object) -> Run:
    """A program that prints a line of JSON for each kind of work."""

    def run() -> dict[str, Figure]:
        lines = output_of(*command).splitlines()
        return {work: figure for line in lines for work, figure in json.loads(line).items()}

    return run


def script(python: str, name: str, *arguments: object, is_patched: bool = False) -> Run:
    launcher = ["-m", "hivekad.hivemind"] if is_patched else []
    return worker(python, *launcher, WORKERS / name, *arguments)


def program(places: Places, name: str, works: Mapping[str, str]) -> Run:
    """Benchmarks of a Google Benchmark program, each in a process of its own."""

    def measure(benchmark: str) -> Figure:
        path = places.build / "bench" / f"{name}_bench"
        output = output_of(path, f"--benchmark_filter=^{benchmark}/", "--benchmark_format=json")
        [result] = json.loads(output)["benchmarks"]
        is_median = "median_us" in result and "items_per_second" not in result
        return {key: value for key, value in result.items() if isinstance(value, float)} | {
            "seconds": result["median_us" if is_median else "real_time"] / 1e6,
            "p99": result.get("p99_us", 0) / 1e6,
            "cpu": result["cpu_time"] / 1e6,
        }

    return lambda: {work: measure(benchmark) for work, benchmark in works.items()}
