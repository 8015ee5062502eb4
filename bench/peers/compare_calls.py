"""Runs our calls and the peers' in alternation, and prints the medians as a table.

Usage: compare_calls.py CALLS_BENCH HIVEMIND_PYTHON DASK_PYTHON
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = 3
LARGE_GB = (64 << 20) / 1e9


def ours(program: str, name: str) -> float:
    command = [program, f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
    result = json.loads(subprocess.check_output(command))["benchmarks"][0]
    return float(result["median_us"]) / 1e6


def theirs(python: str, script: str) -> float:
    return float(subprocess.check_output([python, Path(__file__).with_name(script)]))


def spread(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.3g} {unit} ({min(values):.3g} to {max(values):.3g})"


def main(program: str, hivemind: str, dask: str) -> None:
    rounds = [
        (
            1e6 * ours(program, "SmallCall"),
            1e6 * theirs(hivemind, "hivemind_calls.py"),
            LARGE_GB / ours(program, "Message64MiB"),
            LARGE_GB / theirs(dask, "dask_messages.py"),
        )
        for _ in range(ROUNDS)
    ]
    call, stock, rate, dask_rate = (list(column) for column in zip(*rounds, strict=True))
    quicker = statistics.median(stock) / statistics.median(call)
    faster = statistics.median(rate) / statistics.median(dask_rate)
    rows = [
        ["Work", "hivekad", "Peer", "Ratio"],
        ["---"] * 4,
        ["A small call", spread(call, "µs"), f"hivemind {spread(stock, 'µs')}", f"{quicker:.1f}"],
        [
            "64 MiB messages",
            spread(rate, "GB/s"),
            f"Dask {spread(dask_rate, 'GB/s')}",
            f"{faster:.1f}",
        ],
    ]
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
