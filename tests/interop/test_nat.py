"""Relays and reachability across a real NAT, with stock hivemind.

    internet 11.0.0.1 --- 11.0.0.2 router 192.168.7.1 --- 192.168.7.2 home

All three are network namespaces with no way out. Stock peers neither dial back nor relay through
private or documentation addresses, so the outer two have ordinary ones.
"""

import asyncio
import json
import os
import random
import re
import subprocess
import time

import pytest
from conftest import DEADLINE
from hivemind.p2p import P2PDaemonError, PeerID
from hivemind.proto import dht_pb2
from namespaces import Machine, ip

INTERNET, ROUTER, HOME = "11.0.0.1", "11.0.0.2", "192.168.7.2"
FORWARDED_PORT = 4100
CHECK = "ReachabilityProtocol.rpc_check"
NAT = f"""
table ip nat {{
  chain out {{ type nat hook postrouting priority 100; oifname wan masquerade; }}
  chain in {{
    type nat hook prerouting priority -100; iifname wan tcp dport {FORWARDED_PORT} dnat to {HOME};
  }}
}}
"""


@pytest.fixture(scope="module")
def machines():
    internet, router, home = Machine(), Machine(), Machine()
    with router:
        ip(
            f"link add wan type veth peer name eth0 netns {internet.path}",
            f"link add lan type veth peer name eth0 netns {home.path}",
            f"address add {ROUTER}/24 dev wan",
            "address add 192.168.7.1/24 dev lan",
            "link set wan up",
            "link set lan up",
        )
        with open("/proc/sys/net/ipv4/ip_forward", "w") as forwarding:
            forwarding.write("1")
        subprocess.run(["nft", "-f", "-"], input=NAT, text=True, check=True)
    with internet:
        ip(f"address add {INTERNET}/24 dev eth0", "link set eth0 up")
    with home:
        ip(
            f"address add {HOME}/24 dev eth0",
            "link set eth0 up",
            "route add default via 192.168.7.1",
        )
    return {INTERNET: internet, ROUTER: router, HOME: home}


def eventually(attempt):
    deadline = time.monotonic() + DEADLINE
    while not (result := attempt()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Ours:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.address = process.stdout.readline().strip()
        assert self.address, log.read_text()
        self.id = PeerID.from_base58(self.address.split("/p2p/")[-1])

    def says(self, pattern):
        return eventually(lambda: re.search(pattern, self.log.read_text()))


@pytest.fixture
def ours(machines, spawn, tmp_path):
    logs = []

    def start(host, *flags, port=0):
        logs.append(tmp_path / f"{len(logs)}.log")
        with machines[host], logs[-1].open("w") as log:
            process = spawn("dhtnode", "--listen", f"{host}:{port}", *flags, stderr=log)
        return Ours(process, logs[-1])

    yield start
    for log in logs:
        print(log.read_text())


@pytest.fixture
def stock(machines, stock_p2p, run):
    async def confirm(_request, _context):
        return dht_pb2.PingResponse(available=True)

    def start(host, **options):
        with machines[host]:
            peer = stock_p2p(host_maddrs=[f"/ip4/{host}/tcp/0"], **options)
        run(peer.add_protobuf_handler(CHECK, confirm, dht_pb2.PingRequest))
        peer.address = str(run(peer.get_visible_maddrs())[0])
        return peer

    return start


@pytest.fixture
def dhttool(machines):
    def call(*arguments):
        with machines[INTERNET]:
            command = [os.environ["HIVEKAD_DHTTOOL"], "--json", *arguments]
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)

    return call


async def check(asker, server, subject):
    request = dht_pb2.PingRequest(peer=dht_pb2.NodeInfo(node_id=subject.to_bytes()))
    reply = await asker.call_protobuf_handler(server, CHECK, request, dht_pb2.PingResponse)
    return reply.available


async def until_found(caller, peer):
    """A stock peer that has just started cannot search yet: its routing table fills later."""
    while True:
        try:
            return await caller._client.connect(peer, [])
        except P2PDaemonError:
            await asyncio.sleep(0.05)


def holders(dhttool, seed):
    return {holder["peer_id"] for holder in dhttool("holders", "k", "--peer", seed)["holders"]}


def test_a_stock_peer_behind_the_nat_is_reached_through_our_relay(ours, stock, run):
    async def echo(_info, reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        writer.close()

    async def call(data):
        _, reader, writer = await caller.call_binary_stream_handler(hidden.peer_id, "echo")
        writer.write(data)
        echoed = await reader.readexactly(len(data))
        writer.close()
        return echoed

    async def until_relayed():
        while "p2p-circuit" not in str(await hidden.get_visible_maddrs(latest=True)):
            await asyncio.sleep(0.05)

    # With fewer than four to choose from, a stock peer waits for three minutes.
    relay = ours(INTERNET)
    relays = [relay] + [ours(INTERNET, "--peer", relay.address) for _ in range(3)]
    hidden = stock(
        HOME,
        initial_peers=[one.address for one in relays],
        use_auto_relay=True,
        trusted_relays=[one.address for one in relays],
        force_reachability="private",
    )
    run(hidden.add_binary_stream_handler("echo", echo))
    run(until_relayed())

    # It knows the id alone, so this also needs the address that the hidden peer pushed to us.
    caller = stock(INTERNET, initial_peers=[relay.address])
    run(until_found(caller, hidden.peer_id))
    data = random.Random(1).randbytes(6 * 2**20)
    assert run(call(data)) == data
    routes = {peer.peer_id: peer.addrs for peer in run(caller.list_peers())}
    assert any(f"{one.id}/p2p-circuit" in str(routes[hidden.peer_id]) for one in relays)


def test_our_node_behind_the_nat_says_so_and_holds_no_keys(ours, dhttool):
    seed = ours(INTERNET)
    visible = ours(ROUTER, "--peer", seed.address)
    hidden = ours(HOME, "--peer", seed.address)
    visible.says("reachable: peers can dial this node")
    hidden.says("unreachable: peers cannot dial this node")
    eventually(lambda: holders(dhttool, seed.address) == {str(seed.id), str(visible.id)})
    assert hidden.log.read_text().count("reachable") == 1
    assert "unreachable" not in seed.log.read_text() + visible.log.read_text()


def test_a_forwarded_port_is_found_and_announced(ours, dhttool):
    seed = ours(INTERNET)
    forwarded = ours(HOME, "--peer", seed.address, port=FORWARDED_PORT)
    forwarded.says(f"reachable: .* at /ip4/{ROUTER}/tcp/{FORWARDED_PORT}/")

    def states():
        found = dhttool("holders", "k", "--peer", seed.address)["holders"]
        return {holder["peer_id"]: holder["state"] for holder in found}

    eventually(lambda: states().get(str(forwarded.id)) == "absent")


def test_a_peer_that_got_in_is_not_believed_that_nobody_can(ours, stock, run):
    async def deny(_info, reader, writer):
        await reader.read(4096)
        writer.write(bytes.fromhex("06 0801 1a02 0864"))  # an answer: the dial failed
        writer.close()

    seed = ours(INTERNET)
    mistaken = stock(ROUTER, initial_peers=[seed.address], auto_nat=False)
    run(mistaken.add_binary_stream_handler("/libp2p/autonat/1.0.0", deny))
    assert run(asyncio.to_thread(seed.says, r"\w*reachable"))[0] == "reachable"


def test_a_healthy_lan_is_reachable(ours):
    first = ours(HOME)
    ours(ROUTER, "--listen", "192.168.7.1:0", "--peer", first.address).says(" reachable: peers")
    first.says(" reachable: peers")


@pytest.mark.parametrize("kind", ["ours", "stock"])
def test_our_node_behind_the_nat_is_reached_through_a_relay(ours, stock, run, kind):
    relay = ours(INTERNET) if kind == "ours" else stock(INTERNET, force_reachability="public")
    hidden = ours(HOME, "--peer", relay.address, "--use_auto_relay")
    circuit = hidden.says(r"reachable through a relay at (\S+)")[1]
    assert circuit == f"{relay.address}/p2p-circuit/p2p/{hidden.id}"

    caller = stock(INTERNET, initial_peers=[relay.address])
    run(until_found(caller, hidden.id))
    assert run(check(caller, hidden.id, hidden.id))

    # Our own nodes get through as well: only the node itself can have told them this.
    ours(INTERNET, "--peer", circuit).says("holds no records")


def test_rpc_check_says_yes_and_no(ours, stock, run):
    seed = ours(INTERNET)
    visible = stock(ROUTER, initial_peers=[seed.address])
    hidden = stock(HOME, initial_peers=[seed.address])
    assert run(check(visible, seed.id, seed.id))
    assert run(check(visible, seed.id, visible.peer_id))
    assert not run(check(hidden, seed.id, hidden.peer_id))
    assert not run(check(visible, seed.id, hidden.peer_id))
