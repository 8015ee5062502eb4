"""Shared by the tests against stock hivemind. run.sh starts them, and ctest starts run.sh."""

import asyncio
import contextlib
import os
import subprocess

import hivemind
import pytest
from daemons import Daemon
from hivemind.p2p import P2P

DEADLINE = 120  # seconds, for any one step on a loaded machine


@pytest.fixture(scope="session", autouse=True)
def only_loopback():
    """Stock peers look for routers, so they must have no network to look on."""
    up = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True)
    if [line.split(": ")[1] for line in up.splitlines()] != ["lo"]:
        pytest.exit("run these tests through tests/interop/run.sh", returncode=1)


@pytest.fixture
def spawn():
    """Starts one of our programs by name, with pipes for text, and ends it after the test."""
    processes = []

    def start(name, *arguments, **options):
        command = [os.environ[f"HIVEKAD_{name.upper()}"], *map(str, arguments)]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def run():
    """Runs a coroutine to its end, on an event loop that lasts for the test."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    yield lambda coroutine: loop.run_until_complete(asyncio.wait_for(coroutine, DEADLINE))
    loop.close()


@pytest.fixture
def stock_p2p(run):
    """Starts a stock libp2p daemon with the options of P2P.create, and ends it after the test."""
    daemons = []

    def start(**options):
        options = {"nat_port_map": False, "startup_timeout": DEADLINE} | options
        daemons.append(run(P2P.create(**options)))
        return daemons[-1]

    yield start
    for daemon in daemons:
        run(daemon.shutdown())


@pytest.fixture
def stock_dht():
    """Starts a stock hivemind.DHT with these seeds, and ends it after the test."""
    peers = []

    def start(*seeds, **options):
        options = {"nat_port_map": False, "startup_timeout": DEADLINE} | options
        peers.append(hivemind.DHT(initial_peers=list(map(str, seeds)), start=False, **options))
        peers[-1].run_in_background(timeout=DEADLINE)
        return peers[-1]

    yield start
    for peer in peers:
        if peer.is_alive():
            peer.shutdown()


@pytest.fixture
def dhtnode():
    """Starts a Daemon of tests/cli, and kills it after the test."""
    with contextlib.ExitStack() as daemons:
        yield lambda *arguments, **options: daemons.enter_context(Daemon(*arguments, **options))
