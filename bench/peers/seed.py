"""What a seed daemon costs. Usage: seed.py BUILD_DIR finds|idle|connections SEED_COMMAND..."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from usage import cpu_seconds, resident_mib

NEIGHBOURS = 20
CLIENTS = 64
IDLE_CONNECTIONS = 5000


@contextmanager
def running(*command: str) -> Iterator[tuple[int, IO[str], IO[str]]]:
    """The process id, its input and all its output."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert process.stdin and process.stdout
        try:
            yield process.pid, process.stdin, process.stdout
        finally:
            process.terminate()


def expect(pattern: str, output: IO[str]) -> str:
    seen = ""
    for line in output:
        if found := re.search(pattern, line):
            return found[0]
        seen += line
    raise RuntimeError(f"expected {pattern}, but the output ended: {seen}")


def main(build: str, work: str, *command: str) -> None:
    with ExitStack() as stack:

        def start_daemon(*words: str) -> tuple[int, str]:
            pid, _, output = stack.enter_context(running(*words))
            return pid, expect(r"/ip4/127\.0\.0\.1/tcp/\d+/p2p/\w+", output)

        def start_crowd(clients: int) -> tuple[IO[str], IO[str]]:
            crowd = running(f"{build}/bench/crowd", address, str(clients))
            _, orders, output = stack.enter_context(crowd)
            expect("^connected", output)
            return orders, output

        start = time.perf_counter()
        seed, address = start_daemon(*command)
        figure = {"seconds": time.perf_counter() - start}
        time.sleep(1)
        idle = figure["mib"] = resident_mib(seed)

        if work == "connections":
            start_crowd(IDLE_CONNECTIONS)
            time.sleep(1)
            figure = {"seconds": 0, "mib": (resident_mib(seed) - idle) / IDLE_CONNECTIONS}
        elif work == "finds":
            for _ in range(NEIGHBOURS):
                start_daemon(f"{build}/bin/dhtnode", "--listen", "127.0.0.1:0", "--peer", address)
            orders, output = start_crowd(CLIENTS)

            def find(count: int) -> dict[str, float]:
                cpu, start = cpu_seconds(seed), time.perf_counter()
                print(count, file=orders, flush=True)
                p99 = float(expect(r"^\d\S* \d\S*$", output).split()[1])
                seconds = (time.perf_counter() - start) / count
                return {"seconds": seconds, "p99": p99, "cpu": (cpu_seconds(seed) - cpu) / count}

            # The first run warms up, and tells how many finds take three seconds.
            figure = find(round(3 / find(1000)["seconds"]))
        print(json.dumps({work: figure}))


if __name__ == "__main__":
    main(*sys.argv[1:])
