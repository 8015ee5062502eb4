"""What the stress tests share: swarms of daemons, workloads, and a look into a process."""

import os
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from daemons import BIN, PATIENCE, environment, wait_until
from programs import ProgramTest, run, strict_json

HELPERS = BIN.parent / "tests/bin"
VALUE_BYTES = 100


def memory(process, field="VmRSS"):
    """Resident MiB. VmHWM is the most that it has been."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))


def cpu_seconds(processes):
    tasks = (task for p in processes for task in Path(f"/proc/{p.pid}/task").iterdir())
    total = 0
    for task in tasks:
        try:
            total += int((task / "schedstat").read_text().split()[0])
        except (FileNotFoundError, ProcessLookupError):
            continue  # the thread has ended
    return total / 1e9


def cpu_percent(daemons, seconds):
    """Of one core, for each daemon on average."""
    processes = [daemon.process for daemon in daemons]
    before = cpu_seconds(processes)
    time.sleep(seconds)
    return (cpu_seconds(processes) - before) / seconds / len(processes) * 100


def ulimit(count, kind=resource.RLIMIT_NOFILE):
    """For preexec_fn."""
    return lambda: resource.setrlimit(kind, (count, count))


def together(function, items):
    items = list(items)
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def seconds_until(condition, what, pause=0.02):
    start = time.monotonic()
    wait_until(condition, what, pause)
    return time.monotonic() - start


def holders(key, daemon):
    """The peer ids that have the latest version. Asking repairs nothing."""
    done = run("dhttool", "holders", key, "--json", "--peer", daemon.address)
    found = strict_json(done.stdout).get("holders", [])
    return [holder["peer_id"] for holder in found if holder["state"] == "latest"]


class StressTest(ProgramTest):
    def report(self, text):
        print(f"{self.id().split('.')[-1]}: {text}")

    def on_disk(self, name, *arguments, **options):
        return self.daemon("--data-dir", self.folder / str(name), *arguments, **options)

    def swarm(self, size, *arguments):
        seed = self.on_disk(0, *arguments)
        nodes = [seed]
        nodes += [self.on_disk(i, "--peer", seed.address, *arguments) for i in range(1, size)]
        wait_until(lambda: all("in a swarm" in node.log for node in nodes), "all have joined")
        return nodes

    def start(self, program, command, daemon, *arguments, **options):
        """Starts `load`, `member` or `raw_peer`."""
        process = subprocess.Popen(
            [HELPERS / program, command, daemon.address, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=environment(),
            **options,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, input=""):
        """The words that it printed."""
        output, errors = process.communicate(input, timeout=2 * PATIENCE)
        self.assertEqual((process.returncode, errors), (0, ""))
        return output.split()

    def write(self, daemon, prefix, count):
        return self.finish(self.start("load", "write", daemon, prefix, count, VALUE_BYTES, 500))

    def missing(self, daemon, keys, size=VALUE_BYTES):
        return self.finish(self.start("load", "missing", daemon, size), "\n".join(keys))
