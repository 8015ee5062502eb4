"""What a barrier of 150 ranks with 6 kB each moves. Usage: barrier_traffic.py BUILD

Prints the bytes that a rank sends and receives in a round, and as "floor" one copy of the values.
"""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

RANKS = 150
VALUE_BYTES = 6000
ROUNDS = 4
HOLDERS = 5


def main(build: Path) -> None:
    daemon_command = [str(build / "bin/dhtnode"), "--listen", "127.0.0.1:0", "--log-level", "error"]
    with ExitStack() as daemons:
        peer: list[str] = []
        for _ in range(HOLDERS):
            daemon = daemons.enter_context(
                subprocess.Popen(daemon_command + peer, stdout=subprocess.PIPE, text=True)
            )
            daemons.callback(daemon.kill)
            assert daemon.stdout is not None
            address = daemon.stdout.readline().strip()
            peer = peer or ["--peer", address]
        launch = [build / "bin/dhttool", "run", "--raw", "-n", RANKS, *peer]
        command = [*launch, build / "bench/barrier_rank", ROUNDS, VALUE_BYTES]
        first, *later = map(int, subprocess.check_output(list(map(str, command))).split())
    for work, moved in ("FirstRound", first), ("LaterRound", max(later)):
        print(json.dumps({work: {"bytes": moved, "floor": RANKS * VALUE_BYTES}}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
