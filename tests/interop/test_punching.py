"""Hole punching between two homes, each behind a NAT of its own, with relays on the internet."""

import asyncio
import json
import random
import re
import subprocess
import sys

import pytest
from daemons import BIN, wait_until
from hivemind.p2p import P2P, PeerID
from model_files import safetensors
from namespaces import home_behind, lan
from programs import run as run_program

sys.path.insert(0, str(BIN.parent / "python"))
import hivekad  # noqa: E402

MB = 1_000_000
# A stock peer believes its outside address only once four others have told it.
RELAYS = [f"11.0.0.{number}" for number in range(1, 5)]


class Internet:
    def __init__(self, dhtnode, keeps_ports):
        outside = [*RELAYS, "11.0.0.10", "11.0.0.11"]
        *self.servers, west, east, _ = lan(*([f"{address}/24"] for address in outside))
        self.west, self.east = home_behind(west, True), home_behind(east, keeps_ports)
        self.relays = []
        for server, address in zip(self.servers, RELAYS, strict=True):
            with server:
                seeds = ["--peer", self.relays[0]] if self.relays else []
                self.relays.append(dhtnode(*seeds, listen=f"{address}:4001").address)

    def relayed_bytes(self):
        """All that the relays have received, whatever for."""
        total = 0
        for server in self.servers:
            with server:
                shown = subprocess.check_output(["ip", "-json", "-stats", "link", "show", "eth0"])
            total += json.loads(shown)[0]["stats64"]["rx"]["bytes"]
        return total


def circuit_of(addresses):
    return next((str(address) for address in addresses if "p2p-circuit" in str(address)), None)


def path_to(node, peer):
    return next(one.path for one in node.connections() if one.peer_id == peer)


def start_hidden(internet, home):
    with home:
        node = hivekad.DHT(internet.relays, use_auto_relay=True, force_reachability="private")
    wait_until(lambda: circuit_of(node.get_visible_maddrs()), "it has a relay")
    return node


@pytest.mark.parametrize(("keeps_ports", "size"), [(True, 100 * MB), (False, 4 * MB)])
def test_a_model_goes_past_the_relay_if_it_can(dhtnode, tmp_path, keeps_ports, size):
    internet = Internet(dhtnode, keeps_ports)
    model, copy = tmp_path / "model.safetensors", tmp_path / "copy.safetensors"
    elements = random.Random(1).randbytes(size)
    model.write_bytes(safetensors({"weight": ("U8", [size], elements)}))
    seed = ["--peer", internet.relays[0]]
    command = [BIN / "dhttool", "serve", model, "--use-auto-relay", "--log-level", "info", *seed]
    with internet.east:
        server = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
    with server:
        try:
            schema = server.stdout.readline().strip()
            lines = (re.search(r"through a relay at (\S+)", line) for line in server.stderr)
            circuit = next(filter(None, lines))[1]
            with internet.west:
                fetched = run_program("dhttool", "fetch", schema, "--output", copy, *seed)
                status = run_program("dhttool", "status", "--json", "--peer", circuit)
                doctor = run_program("dhttool", "doctor", "--peer", circuit)
        finally:
            server.kill()
    assert fetched.returncode == 0, fetched.stderr
    relayed = internet.relayed_bytes()
    assert copy.read_bytes().endswith(elements)
    print(f"{relayed} of {size} bytes went to a relay")
    assert relayed < MB if keeps_ports else relayed > size
    assert status.returncode == 0, status.stdout
    assert json.loads(status.stdout)["path"] == ("punched" if keeps_ports else "relayed")
    assert re.search("path +" + ("punched" if keeps_ports else "relayed"), doctor.stdout)


def test_peers_that_call_each_other_at_once(dhtnode):
    internet = Internet(dhtnode, True)
    with (
        start_hidden(internet, internet.west) as west,
        start_hidden(internet, internet.east) as east,
    ):
        ends = [hivekad.Endpoint(node) for node in (west, east)]
        for end in ends:
            end.add_handler("size", lambda _caller, request: len(request))
        calls = []
        for end, home, other in zip(
            ends, [internet.west, internet.east], [east, west], strict=True
        ):
            with home:
                address = circuit_of(other.get_visible_maddrs())
                calls.append(end.call(address, "size", bytes(5 * MB), return_future=True))
        assert [call.result() for call in calls] == [5 * MB] * 2
        assert path_to(west, east.peer_id) == path_to(east, west.peer_id) == "punched"
    assert internet.relayed_bytes() < MB


@pytest.mark.parametrize("caller", ["ours", "stock"])
def test_with_a_stock_peer(dhtnode, stock_p2p, spawn, run, tmp_path, caller):
    async def stock_circuit():
        return circuit_of(await stock.get_visible_maddrs(latest=True))

    async def echo(_info, reader, writer):
        await P2P.send_raw_data(await P2P.receive_raw_data(reader), writer)

    async def call_ours():
        peer = PeerID.from_base58(str(ours.peer_id))
        await stock._client.connect(peer, [])
        await asyncio.to_thread(wait_until, lambda: is_punched(ours), "a hole is punched")
        _, reader, writer = await stock.call_binary_stream_handler(peer, "echo")
        await P2P.send_raw_data(data, writer)
        return await P2P.receive_raw_data(reader)

    def call_stock():
        with internet.east, endpoint.open_stream(circuit, "echo") as stream:
            stream.send_bytes(data)
            return stream.receive_bytes()

    def offers_to_punch():
        """A stock peer tells of changes only on direct connections, so each look is a new one."""
        with internet.servers[0]:
            onlooker = spawn("libp2p_peer", tmp_path / "onlooker.key", "ed25519")
        return "/libp2p/dcutr" in onlooker.communicate(f"identify {circuit}\n")[0]

    def is_punched(node):
        return any(one.path == "punched" for one in node.connections())

    internet = Internet(dhtnode, True)
    data = random.Random(1).randbytes(5 * MB)
    with internet.west:
        stock = stock_p2p(
            initial_peers=internet.relays,
            host_maddrs=["/ip4/0.0.0.0/tcp/0"],
            use_auto_relay=True,
            trusted_relays=internet.relays,
            force_reachability="private",
        )
    run(stock.add_binary_stream_handler("echo", echo))
    circuit = wait_until(lambda: run(stock_circuit()), "the stock peer has a relay")
    wait_until(offers_to_punch, "it knows its outside address", 0.1)
    with start_hidden(internet, internet.east) as ours:
        endpoint = hivekad.Endpoint(ours)
        endpoint.add_stream_handler("echo", lambda _, one: one.send_bytes(one.receive_bytes()))
        assert run(call_ours() if caller == "stock" else asyncio.to_thread(call_stock)) == data
        assert is_punched(ours)
    assert internet.relayed_bytes() < MB
