import contextlib
import subprocess
import sys
import textwrap

import hivekad
import pytest
from daemons import PATIENCE, environment


@pytest.fixture(autouse=True)
def no_swarm_of_the_callers(monkeypatch):
    for variable in ("HIVEKAD_PEERS", "HIVEKAD_SWARM_KEY_FILE"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def start():
    """Starts a DHT, which joins those given, and shuts it down after the test."""
    with contextlib.ExitStack() as nodes:

        def start(*seeds, **options):
            peers = [seed.get_visible_maddrs()[0] for seed in seeds]
            return nodes.enter_context(hivekad.DHT(peers, **options))

        yield start


@pytest.fixture
def pair(start):
    first = start()
    return first, start(first)


@pytest.fixture
def endpoints(pair):
    """A server, a client, and the server's peer id."""
    return hivekad.Endpoint(pair[0]), hivekad.Endpoint(pair[1]), pair[0].peer_id


@pytest.fixture
def groups(pair):
    """Two members of one generation."""
    with hivekad.Group(pair[0], "g", 2) as first, hivekad.Group(pair[1], "g", 2) as second:
        joining = second.join(return_future=True)
        first.join()
        joining.result(PATIENCE)
        yield first, second


@pytest.fixture
def script():
    """Runs Python source in a process of its own, which must end well and give no warning."""

    def run(source, *arguments):
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c"]
        ended = subprocess.run(
            [*command, textwrap.dedent(source), *map(str, arguments)],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            env=environment(),
        )
        assert (ended.returncode, ended.stderr) == (0, "")
        return ended.stdout

    return run
