"""Runs our calls, the peers' and the floors in alternation, and prints the medians as a table.

Usage: compare_calls.py BENCH_FOLDER HIVEMIND_PYTHON DASK_PYTHON
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROUNDS = 5
LARGE_GB = (64 << 20) / 1e9


def time_program(program: Path, name: str) -> float:
    command = [str(program), f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
    result = json.loads(subprocess.check_output(command))["benchmarks"][0]
    return float(result["median_us"]) / 1e6


def time_script(python: str, script: str) -> float:
    return float(subprocess.check_output([python, Path(__file__).with_name(script)]))


def measure(folder: Path, name: str, python: str, script: str) -> list[Sequence[float]]:
    """The seconds that each round took: ours, the peer's and the floor's."""
    rounds = [
        (
            time_program(folder / "calls_bench", name),
            time_script(python, script),
            time_program(folder / "floor_bench", name),
        )
        for _ in range(ROUNDS)
    ]
    return list(zip(*rounds, strict=True))


def spread(values: list[float], unit: str, decimals: int) -> str:
    figures = statistics.median(values), min(values), max(values)
    middle, least, most = (f"{figure:,.{decimals}f}" for figure in figures)
    return f"{middle} {unit} ({least} to {most})"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def main(folder: str, hivemind: str, dask: str) -> None:
    print_row("Work", "hivekad", "Peer", "Against the peer", "Floor", "Against the floor")
    print_row(*["---"] * 6)

    times = measure(Path(folder), "SmallCall", hivemind, "hivemind_calls.py")
    ours, peer, floor = map(statistics.median, times)
    cells = [spread([1e6 * time for time in column], "µs", 0) for column in times]
    print_row(
        "A small call",
        cells[0],
        f"hivemind {cells[1]}",
        f"{peer / ours:.1f} times as quick",
        cells[2],
        f"{ours / floor:.1f} times as long",
    )

    times = measure(Path(folder), "Message64MiB", dask, "dask_messages.py")
    ours, peer, floor = map(statistics.median, times)
    cells = [spread([LARGE_GB / time for time in column], "GB/s", 2) for column in times]
    print_row(
        "64 MiB messages",
        cells[0],
        f"Dask {cells[1]}",
        f"{peer / ours:.2f} times as fast",
        cells[2],
        f"{floor / ours:.0%} of its rate",
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
