"""The stand-in for hivemind's Go daemon, as a process, and the control socket's binding."""

import contextlib
import json
import signal
import socket
import subprocess
import sys
from importlib import resources
from pathlib import Path

import hivekad
import pytest
from daemons import PATIENCE, environment, wait_until
from hivekad import _native

P2PD = str(resources.files("hivekad.hivemind._daemon") / "p2pd")
# A length, and the request for a persistent connection; a length, and the reply to it.
UPGRADE, SUCCESS = b"\x02\x08\x09", b"\x02\x08\x00"


def popen(command):
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment({"HIVEKAD_PYTHON": sys.executable}),
    )


def until_ready(process):
    lines = []
    while not lines or not lines[-1].startswith("Peer Addrs:"):
        lines.append(process.stdout.readline())
        assert lines[-1], lines
    return lines


def session(path):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    client.connect(str(path))
    client.sendall(UPGRADE)
    assert client.recv(3) == SUCCESS
    return client


@pytest.fixture
def path(tmp_path_factory):
    # A socket's path is short, so it cannot have the test's name in it.
    return tmp_path_factory.mktemp("p2pd") / "control"


@pytest.fixture
def p2pd(path):
    with contextlib.ExitStack() as processes:

        def p2pd(*flags):
            process = processes.enter_context(popen([P2PD, f"-listen=/unix{path}", *flags]))
            processes.callback(process.kill)
            return process

        yield p2pd


def test_it_joins_says_so_and_ends_with_its_last_client(p2pd, path, start):
    seed = start()
    process = p2pd("-b=1", f"-bootstrapPeers={seed.get_visible_maddrs()[0]}", "-dhtServer=1")
    lines = until_ready(process)
    [connection] = seed.connections()
    assert lines[:2] == [f"Control socket: /unix{path}\n", f"Peer ID: {connection.peer_id}\n"]
    with session(path):
        process.send_signal(signal.SIGINT)
        session(path).close()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
    assert process.wait(PATIENCE) == 0 and not path.exists()


def test_it_ends_on_sigterm_or_when_no_client_comes(p2pd, path):
    process = p2pd()
    until_ready(process)
    process.terminate()
    assert process.wait(PATIENCE) == 0 and not path.exists()
    assert p2pd("-idleTimeout=0.2s").wait(PATIENCE) == 0


def test_it_does_not_outlive_a_killed_parent_though_a_client_is_left(path):
    source = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    with popen([sys.executable, "-c", source, P2PD, f"-listen=/unix{path}"]) as parent:
        until_ready(parent)
        [daemon] = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        assert "torch" not in Path(f"/proc/{daemon}/maps").read_text()
        with session(path) as client:
            parent.kill()
            assert client.recv(1) == b""
        # The daemon has the other end of this pipe until it exits.
        parent.communicate(timeout=PATIENCE)
    assert not path.exists()


def test_flags_that_have_no_effect_are_named_in_hivemind_s_log_format(p2pd):
    lines = until_ready(p2pd("-natPortMap=1", "-tls=1", "-connHi=2", "-connManager=true"))
    records = [json.loads(line) for line in lines if '"logger"' in line]
    assert [record["msg"].split()[0] for record in records] == ["-natPortMap", "-tls", "-connHi"]
    assert all({"level", "ts", "caller"} <= set(record) for record in records)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["-b=1"], "use_ipfs is not supported"),
        (["-pubsub=true"], "-pubsub is not supported"),
        (["-listen=/ip4/127.0.0.1/tcp/0"], "-listen must be /unix/PATH"),
        (["-unheardOf=1"], "unrecognized arguments: -unheardOf=1"),
        (["-idleTimeout=soon"], "invalid duration value: 'soon'"),
        (["-hostAddrs=/ip4/127.0.0.1/udp/0/quic"], "only TCP is supported"),
    ],
)
def test_the_last_line_says_why_it_failed(p2pd, flags, why):
    process = p2pd(*flags)
    assert why in process.communicate(timeout=PATIENCE)[0].splitlines()[-1]
    assert process.returncode == 1


def test_a_dead_seed_fails_in_the_go_daemons_words(p2pd):
    with hivekad.DHT() as seed:
        [address] = seed.get_visible_maddrs()
    output = p2pd("-b=1", f"-bootstrapPeers={address}").communicate(timeout=PATIENCE)[0]
    assert output.splitlines()[-1].startswith("failed to connect to bootstrap peers")


def test_a_control_server_runs_on_any_node(start, path):
    node = start()._node
    server = _native.ControlServer(node, path)
    with pytest.raises(hivekad.LocalFailureError, match="exists already"):
        _native.ControlServer(node, str(path))
    with session(path) as client:
        wait_until(lambda: server.sessions() == (1, 1), "the session")
        server.close()
        assert client.recv(1) == b"" and not path.exists()


def test_a_node_can_be_only_a_transport_or_hold_records_through_a_relay(start):
    relay = start(relay_service=True)
    assert not start(relay, transport_only=True).store("key", 1, ttl=60)
    hidden = start(relay, no_listen=True, use_auto_relay=True, hold_when_relayed=True)
    wait_until(lambda: [peer.peer_id for peer in relay.peers()] == [hidden.peer_id], "a holder")
    assert not hidden.client_mode
