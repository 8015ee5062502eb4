"""Swarm keys against kubo, a second libp2p."""

import base64
import json
import os
import shutil
import socket
import subprocess

import pytest
from conftest import DEADLINE
from daemons import BIN, wait_until

HEADER = b"/key/swarm/psk/1.0.0/\n"


class Kubo:
    """A daemon with the test profile, no bootstrap peers, and only TCP on loopback."""

    def __init__(self, repo, key):
        assert shutil.which("ipfs"), "kubo's ipfs is not on PATH; scripts/test.sh installs it"
        self.env = os.environ | {"IPFS_PATH": str(repo), "IPFS_TELEMETRY": "off"}
        self.call("init", "--profile", "test", "--empty-repo").check_returncode()
        config = json.loads((repo / "config").read_text())
        config["Bootstrap"] = []
        config["Addresses"]["Swarm"] = ["/ip4/127.0.0.1/tcp/0"]
        config["Routing"] = {"Type": "none"}
        config["AutoConf"] = config["AutoTLS"] = {"Enabled": False}
        config["Swarm"]["Transports"]["Network"] = {"Websocket": False}
        config["DNS"], config["Ipns"] = {"Resolvers": {}}, {}
        (repo / "config").write_text(json.dumps(config))
        if key:
            shutil.copy(key, repo / "swarm.key")
        self.peer_id = config["Identity"]["PeerID"]
        self.log = repo / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["ipfs", "daemon"], env=self.env, stdout=log, stderr=log
            )

    def wait(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            return "Daemon is ready" in self.log.read_text()

        wait_until(is_ready, "kubo is ready")
        self.address = json.loads(self.call("id").stdout)["Addresses"][0]

    def call(self, *arguments):
        command = ["ipfs", *arguments]
        return subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=DEADLINE
        )

    def agent_of(self, peer_id):
        """What that peer has told kubo about itself."""
        return self.call("id", "--format", "<aver>", peer_id).stdout


@pytest.fixture
def kubo(tmp_path):
    started = []

    def start(key):
        started.append(Kubo(tmp_path / f"kubo{len(started)}", key))
        started[-1].wait()
        return started[-1]

    yield start
    for one in started:
        one.process.kill()
        one.process.wait()


@pytest.fixture
def keygen(tmp_path):
    def make(name):
        subprocess.run([BIN / "dhttool", "keygen", tmp_path / name], check=True)
        return tmp_path / name

    return make


def assert_neither_dials(theirs, dhtnode, arguments, told):
    ours = dhtnode(*arguments, "--peer", theirs.address)
    wait_until(lambda: told in ours.log, f"dhtnode says '{told}'")
    dialled = theirs.call("swarm", "connect", ours.address)
    assert dialled.returncode != 0 and "negotiate security" in dialled.stderr
    assert theirs.call("swarm", "peers").stdout == ""


@pytest.mark.parametrize("encoding", ["base16", "base64", "bin"])
def test_with_the_same_key_each_dials_the_other(kubo, keygen, dhtnode, encoding):
    key = keygen("swarm.key")
    secret = bytes.fromhex(key.read_text().split()[-1])
    if encoding != "base16":
        body = secret if encoding == "bin" else base64.b64encode(secret)
        key.write_bytes(HEADER + f"/{encoding}/\n".encode() + body)
    theirs = kubo(key)

    called = dhtnode("--swarm-key", key)
    theirs.call("swarm", "connect", called.address).check_returncode()
    assert theirs.call("ping", "--count", "1", called.peer_id).stdout.count("Pong") == 1

    caller = dhtnode("--swarm-key", key, "--peer", theirs.address)
    wait_until(lambda: theirs.agent_of(caller.peer_id).startswith("hivekad/"), "kubo is dialled")


def test_kubo_ignores_a_voucher(kubo, keygen, dhtnode, tmp_path):
    """A node with an identity file dials only once its stand-in has got in."""
    key = keygen("swarm.key")
    theirs = kubo(key)
    ours = dhtnode("--swarm-key", key, "--identity", tmp_path / "id", "--peer", theirs.address)
    wait_until(lambda: theirs.agent_of(ours.peer_id).startswith("hivekad/"), "kubo is dialled")


def test_the_key_holds_again_inside_a_circuit(kubo, keygen, dhtnode):
    key = keygen("swarm.key")
    theirs = kubo(key)
    relay = dhtnode("--swarm-key", key)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        hidden = dhtnode(
            *("--swarm-key", key, "--announce", nowhere),
            *("--reachability", "unreachable", "--relay", relay.address),
        )
        wait_until(lambda: "reachable through a relay" in hidden.log, "the node has a relay")
        theirs.call("swarm", "connect", f"{relay.address}/p2p-circuit/p2p/{hidden.peer_id}")
        assert f"/p2p-circuit/p2p/{hidden.peer_id}" in theirs.call("swarm", "peers").stdout


def test_with_another_key_or_none_neither_dials(kubo, keygen, dhtnode):
    theirs = kubo(keygen("theirs"))
    for arguments in (("--swarm-key", keygen("ours")), ()):
        assert_neither_dials(theirs, dhtnode, arguments, "the swarm may be private")


def test_a_key_keeps_an_open_kubo_out(kubo, keygen, dhtnode):
    assert_neither_dials(kubo(None), dhtnode, ("--swarm-key", keygen("ours")), "has no swarm key")
