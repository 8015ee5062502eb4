"""One command line and one key file, for hivemind-dht and for dhtnode."""

import re
import socket
import subprocess
import sys
import time

from daemons import PATIENCE, wait_until
from swarm_calls import address_of

# What a script might look for. hivemind-dht may put a colour code after the address.
JOIN_LINE = r"To connect other peers to this one, use \S*--initial_peers ([\w./]+)"
STATUS_LINE = r"(\d+) DHT nodes \(including this one\) are in the local routing table"


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"/ip4/127.0.0.1/tcp/{server.getsockname()[1]}"


def run_stock_tool(arguments, log_path):
    """Its log, up to its first status."""
    command = [sys.executable, "-m", "hivemind.hivemind_cli.run_dht", *map(str, arguments)]
    with log_path.open("w") as log, subprocess.Popen(command, stderr=log) as tool:
        try:
            wait_until(lambda: re.search(STATUS_LINE, log_path.read_text()), "it has started")
        finally:
            tool.terminate()
            tool.wait(PATIENCE)
    return log_path.read_text()


def test_dhtnode_takes_the_stock_tools_place(dhtnode, stock_dht, tmp_path):
    peers = [stock_dht()]
    peers.append(stock_dht(address_of(peers[0])))
    identity, address = tmp_path / "seed.id", free_address()
    arguments = ["--initial_peers", *map(address_of, peers)]
    arguments += ["--host_maddrs", address, "/ip4/127.0.0.1/udp/0/quic-v1"]
    arguments += ["--announce_maddrs", address, "--identity_path", identity, "--refresh_period", 1]
    stock_log = run_stock_tool(arguments, tmp_path / "log")
    key = identity.read_bytes()

    node = dhtnode(*arguments, listen=None)
    assert re.findall(JOIN_LINE, node.log) == re.findall(JOIN_LINE, stock_log) == [node.address]
    assert identity.read_bytes() == key
    wait_until(lambda: "3" in re.findall(STATUS_LINE, node.log), "it has met both peers")
    assert peers[0].store("k", "v", time.time() + 3600)
    assert stock_dht(node.address).get("k").value == "v"


def test_hivemind_reads_a_key_that_dhtnode_made(dhtnode, stock_dht, tmp_path):
    identity = tmp_path / "seed.id"
    node = dhtnode("--identity_path", identity)
    node.stop()
    peer = stock_dht(address_of(stock_dht()), identity_path=str(identity))
    assert str(peer.peer_id) == node.peer_id
