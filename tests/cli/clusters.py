"""Hosts in network namespaces that train together, under torchrun or `dhttool run`."""

import os
import signal
import subprocess
import sys
import time
from collections import namedtuple
from contextlib import suppress
from pathlib import Path

from daemons import BIN, environment
from namespaces import ip, lan

SCRIPT = Path(__file__).with_name("ddp_script.py")
ENDPOINT = "10.0.0.1:29400"

Step = namedtuple("Step", "time number rank size loss")


def address_of(host):
    return f"10.0.0.{host + 1}"


def torchrun(least, most, backend="hivekad"):
    """These give the command for a host, up to the script."""

    def command(host):
        words = [sys.executable, "-m", "torch.distributed.run", f"--nnodes={least}:{most}"]
        words += [f"--rdzv-backend={backend}", f"--rdzv-endpoint={ENDPOINT}", "--max-restarts=9"]
        if backend == "c10d":
            # It goes by host names, which these hosts share.
            words += [f"--local-addr={address_of(host)}", f"--rdzv-conf=is_host={host == 0}"]
        return words

    return command


def dhttool_run(least, most):
    words = [BIN / "dhttool", "run", "-n", 1, "--job", "j", "--size", most, "--min-size", least]
    words += ["--listen", "29400", "--peer", ENDPOINT, "--timeout", "5m", sys.executable]
    return lambda host: words


class Cluster:
    def __init__(self, folder, launcher, hosts):
        self.folder, self.launcher = Path(folder), launcher
        *self.machines, self.switch = lan(*([f"{address_of(n)}/24"] for n in range(hosts)))
        self.agents = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in list(self.agents):
            self.kill(host)

    def start(self, host):
        command = [*self.launcher(host), SCRIPT, self.folder, self.folder / f"steps-{host}"]
        # gloo would pick the interface by the host's name.
        extra = {"GLOO_SOCKET_IFNAME": "eth0", "PYTHONPATH": str(BIN.parent / "python")}
        with self.machines[host], (self.folder / f"log-{host}").open("a") as log:
            self.agents[host] = subprocess.Popen(
                list(map(str, command)),
                env=environment(extra | {"OMP_NUM_THREADS": "1"}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _processes(self, host):
        """All that is in the host's namespace descends from what we started there."""
        namespace = os.fstat(self.machines[host].inner).st_ino
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (entry / "ns/net").stat().st_ino == namespace:
                    found.append(int(entry.name))
        return found

    def kill(self, host):
        while processes := self._processes(host):
            for number in signal.SIGSTOP, signal.SIGKILL:
                for process in processes:
                    with suppress(ProcessLookupError):
                        os.kill(process, number)
        self.agents.pop(host).wait()

    def cut_off(self, host):
        """Its packets vanish, and so do those for it."""
        with self.switch:
            ip(f"link set port{host} nomaster")

    def reconnect(self, host):
        with self.switch:
            ip(f"link set port{host} master switch")

    def steps(self, host):
        path = self.folder / f"steps-{host}"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        kinds = float, int, int, int, float
        return [
            Step(*(kind(word) for kind, word in zip(kinds, line.split(), strict=True)))
            for line in lines
        ]

    def log(self, host):
        path = self.folder / f"log-{host}"
        return path.read_text(errors="replace") if path.exists() else ""

    def trains(self, hosts, limit=120):
        """Waits until just these hosts take a step together, and gives the seconds until then."""
        start = time.monotonic()
        while time.monotonic() < start + limit:
            firsts = [
                next(
                    (it for it in self.steps(host) if it.time > start and it.size == len(hosts)),
                    None,
                )
                for host in hosts
            ]
            if all(firsts):
                return max(step.time for step in firsts) - start
            if any(self.agents[host].poll() is not None for host in hosts):
                break
            time.sleep(0.1)
        logs = "".join(f"\n== host {n}\n{self.log(n)[-3000:]}" for n in range(len(self.machines)))
        raise TimeoutError(f"hosts {hosts} do not train{logs}")

    def finish(self, hosts):
        """Gives the agents' exit statuses."""
        (self.folder / "stop").touch()
        return [self.agents[host].wait(120) for host in hosts]
