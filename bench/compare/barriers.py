"""One run of our barrier, or of TCPStore's, at each size."""

import subprocess
from contextlib import ExitStack

from runs import Figure, Places, output_of, script

SIZES = 16, 64, 256


def rounds_for(size: int) -> int:
    return max(20, 8000 // size)


def ours(places: Places, holders: int) -> dict[str, Figure]:
    programs = places.build / "bin"
    daemon_command = [str(programs / "dhtnode"), "--listen", "127.0.0.1:0", "--log-level", "error"]
    figures = {}
    for size in SIZES:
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
            output = output_of(*launch, places.build / "bench/barrier_rank", rounds_for(size))
            median, p99 = map(float, output.split())
            figures[str(size)] = {"seconds": median, "p99": p99}
    return figures


def theirs(places: Places) -> dict[str, Figure]:
    figures: dict[str, Figure] = {}
    for size in SIZES:
        figures |= script(places.hivemind, "torch_barrier.py", size, rounds_for(size))()
    return figures
