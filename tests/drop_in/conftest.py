"""hivemind is patched in this process and its children. STOCK is an unpatched environment."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import hivemind
import pytest
from daemons import BIN, PATIENCE

sys.path.insert(0, str(BIN.parent / "python"))
os.environ["PYTHONPATH"] += f"{os.pathsep}{BIN.parent / 'python'}"
STOCK = dict(os.environ)

import hivekad.hivemind  # noqa: E402

assert hivekad.hivemind.install()


def programs_under(pid):
    """The name of each live process in that session, by its id."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, session = stat.read_text().rpartition(")")[2].split()[:4]
            if int(session) == pid and state != "Z":
                found[int(stat.parent.name)] = os.readlink(stat.with_name("exe"))
    return found


@pytest.fixture
def start_dht():
    peers = []

    def start(*seeds, **options):
        addresses = [address for seed in seeds for address in seed.get_visible_maddrs()]
        options = {"initial_peers": addresses, "startup_timeout": PATIENCE} | options
        peers.append(hivemind.DHT(start=True, **options))
        return peers[-1]

    yield start
    for peer in peers:
        peer.shutdown()


@pytest.fixture
def start_python():
    """Starts Python with these arguments, unpatched, in a session that is killed after the test."""
    processes = []

    def start(*arguments, **options):
        options = {"env": STOCK, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE} | options
        command = [sys.executable, *map(str, arguments)]
        processes.append(subprocess.Popen(command, text=True, start_new_session=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
