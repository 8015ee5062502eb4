"""Runs our barrier and TCPStore's in alternation, and prints the medians as a table.

Usage: compare_barriers.py BUILD_DIR TORCH_PYTHON [RANKS...]
"""

import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

RUNS = 3


def rounds_for(size: int) -> str:
    return str(max(20, 8000 // size))


def ours(build: Path, size: int, holders: int) -> float:
    with ExitStack() as daemons:
        peer: list[str] = []
        for _ in range(holders):
            command = [
                str(build / "bin/dhtnode"),
                "--listen",
                "127.0.0.1:0",
                "--log-level",
                "error",
            ]
            daemon = daemons.enter_context(
                subprocess.Popen(command + peer, stdout=subprocess.PIPE, text=True)
            )
            daemons.callback(daemon.kill)
            assert daemon.stdout is not None
            address = daemon.stdout.readline().strip()
            peer = peer or ["--peer", address]
        launch = [str(build / "bin/dhttool"), "run", "--raw", "-n", str(size), *peer]
        return float(
            subprocess.check_output([*launch, build / "bench/barrier_rank", rounds_for(size)])
        )


def theirs(python: str, size: int) -> float:
    script = Path(__file__).with_name("torch_barrier.py")
    quiet = os.environ | {"TORCH_CPP_LOG_LEVEL": "ERROR"}
    return float(subprocess.check_output([python, script, str(size), rounds_for(size)], env=quiet))


def cell(seconds: tuple[float, ...], base: float | None = None) -> str:
    middle = statistics.median(seconds)
    ratio = f", {middle / base:.1f}×" if base else ""
    return f"{1e3 * middle:.3g} ms ({1e3 * min(seconds):.3g} to {1e3 * max(seconds):.3g}){ratio}"


def main(build: str, python: str, *sizes: str) -> None:
    print("| Ranks | `TCPStore` | hivekad, five holders | hivekad, one holder |\n|---|---|---|---|")
    for size in map(int, sizes or ("16", "64", "256")):
        runs = [
            (theirs(python, size), ours(Path(build), size, 5), ours(Path(build), size, 1))
            for _ in range(RUNS)
        ]
        torch, five, one = zip(*runs, strict=True)
        base = statistics.median(torch)
        print(f"| {size} | {cell(torch)} | {cell(five, base)} | {cell(one, base)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
