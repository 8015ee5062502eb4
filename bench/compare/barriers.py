"""One run of our barrier, or of TCPStore's, at each size."""

import subprocess
from contextlib import ExitStack

from runs import Figure, Places, output_of, script

SIZES = 16, 64, 256


def rounds_for(size: int) -> int:
    return max(20, 8000 // size)


def run_ranks(places: Places, holders: int, size: int, *arguments: int) -> list[float]:
    """Runs barrier_rank on a new swarm, and gives the numbers that it prints."""
    programs = places.build / "bin"
    daemon_command = [str(programs / "dhtnode"), "--listen", "127.0.0.1:0", "--log-level", "error"]
    with ExitStack() as daemons:
        peer: list[str] = []
        for _ in range(holders):
            daemon = daemons.enter_context(
                subprocess.Popen(daemon_command + peer, stdout=subprocess.PIPE, text=True)
            )
            daemons.callback(daemon.kill)
            assert daemon.stdout is not None
            address = daemon.stdout.readline().strip()
            peer = peer or ["--peer", address]
        launch = [programs / "dhttool", "run", "--raw", "-n", size, *peer]
        output = output_of(*launch, places.build / "bench/barrier_rank", *arguments)
    return [float(word) for word in output.split()]


def ours(places: Places, holders: int) -> dict[str, Figure]:
    figures = {}
    for size in SIZES:
        median, p99 = run_ranks(places, holders, size, rounds_for(size))
        figures[str(size)] = {"seconds": median, "p99": p99}
    return figures


def traffic(places: Places) -> list[float]:
    """The copies of all values that a rank moves in the dearest first round, and later one."""
    holders, size, rounds, value_bytes, jobs = 5, 150, 4, 6000, 5
    moved = [run_ranks(places, holders, size, rounds, value_bytes) for _ in range(jobs)]
    first, *later = map(max, zip(*moved, strict=True))
    return [it / (size * value_bytes) for it in (first, max(later))]


def theirs(places: Places) -> dict[str, Figure]:
    figures: dict[str, Figure] = {}
    for size in SIZES:
        figures |= script(places.hivemind, "torch_barrier.py", size, rounds_for(size))()
    return figures
