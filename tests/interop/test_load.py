"""Stock peers that are busy or stalled, and many peers at one relay."""

import os
import signal
import sys
import time

import pytest
from daemons import BIN, wait_until
from hivemind.p2p import PeerID
from namespaces import lan
from swarm_calls import address_of, dhttool

sys.path.insert(0, str(BIN.parent / "python"))
import hivekad  # noqa: E402


@pytest.mark.parametrize("limits", [{}, {"max_streams": 16}])
def test_four_hundred_stores_at_once(stock_dht, limits):
    seed = stock_dht()
    for _ in range(5):
        stock_dht(address_of(seed))
    expiration = time.time() + 600
    with hivekad.DHT([address_of(seed)], client_mode=True, limits=limits) as ours:
        wait_until(lambda: len(ours.peers()) == 6, "all have been met")
        # The second time, each holder says no to what it has, and has to be read.
        for _ in range(2):
            calls = [
                ours.outcomes.store(key, key, expiration, timeout=100, return_future=True)
                for key in range(400)
            ]
            outcomes = [call.result() for call in calls]
            assert [outcome for outcome in outcomes if outcome.replicas < 5] == []
        assert ours.metrics()["peers_left"] == 0


def test_a_stalled_dht_does_not_cost_its_daemon_the_connection(stock_dht, dhtnode):
    ours = dhtnode("--request-timeout", "500ms", "--log-level", "debug")
    stock = stock_dht(ours.address)
    address = address_of(stock)
    assert stock.store("k", 1, time.time() + 600)
    os.kill(stock.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "no peers are left" in ours.log, "the DHT's request has failed")
        # This outlasts a ping of the connection.
        assert dhttool(address, "status")["error"]["code"] == "timed_out"
    finally:
        os.kill(stock.pid, signal.SIGCONT)
    # The log has a line for each connection that ends.
    assert "connection to" not in ours.log


def test_a_stock_neighbour_is_refused_a_dial_back(dhtnode, stock_p2p, run):
    async def ask():
        us = bytes([0x0A, len(stock.peer_id.to_bytes())]) + stock.peer_id.to_bytes()
        address = (await stock.get_visible_maddrs())[0].decapsulate(f"/p2p/{stock.peer_id}")
        us += bytes([0x12, len(address.to_bytes())]) + address.to_bytes()
        request = bytes([0x08, 0, 0x12, len(us) + 2, 0x0A, len(us)]) + us
        _, reader, writer = await stock.call_binary_stream_handler(
            PeerID.from_base58(seed.peer_id), "/libp2p/autonat/1.0.0"
        )
        writer.write(bytes([len(request)]) + request)
        return await reader.read()

    first, second, _ = lan(["192.168.1.1/24"], ["192.168.1.2/24"])
    with first:
        seed = dhtnode(listen="192.168.1.1:0")
    with second:
        stock = stock_p2p(initial_peers=[seed.address], host_maddrs=["/ip4/192.168.1.2/tcp/0"])
    refused = bytes([0x08, 101])
    assert run(ask())[5:7] == refused


def test_128_peers_behind_one_address_get_a_reservation(dhtnode):
    relay = dhtnode()
    options = {"trusted_relays": relay.address, "force_reachability": "private"}
    nodes = [hivekad.DHT(client_mode=True, **options) for _ in range(128)]
    wait_until(lambda: {node.status().reachability for node in nodes} == {"relayed"}, "all have")
    for node in nodes:
        node.shutdown()
