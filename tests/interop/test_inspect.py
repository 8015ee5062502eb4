"""The doctor and the map, with stock peers."""

import json
import time

import programs
from daemons import wait_until


def document(*arguments, status=0):
    done = programs.run("dhttool", "--json", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def states(seed, status=0):
    (only,) = document("doctor", "--peer", seed, status=status)["seeds"]
    return {check["check"]: check for check in only["checks"]}


def test_the_map_crosses_both_dialects(stock_dht, dhtnode):
    seed = stock_dht()
    address = seed.get_visible_maddrs()[0]
    stock = stock_dht(address)
    ours = dhtnode("--peer", address)
    expected = {
        str(seed.peer_id): "hivemind",
        str(stock.peer_id): "hivemind",
        ours.peer_id: "hivekad",
    }

    def dialects(start):
        nodes = document("map", "--peer", start)["nodes"]
        return {
            n["peer_id"]: n.get("dialect")
            for n in nodes
            if n["addresses"] and n.get("clock_offset") is not None
        }

    for start in (address, ours.address):
        wait_until(lambda start=start: dialects(start) == expected, "the map has all three")
    assert document("status", "--peer", address)["peers"] == 2

    checks = states(address)
    assert [check["state"] for check in checks.values()][:6] == ["ok"] * 6
    assert "hivemind's DHT" in checks["protocols"]["detail"]
    assert checks["dial-back"]["state"] == "unknown"


def test_the_doctor_names_a_wrong_clock_a_wrong_name_and_a_peer_with_no_dht(
    stock_dht, stock_p2p, run, monkeypatch
):
    monkeypatch.setattr("hivemind.dht.protocol.get_dht_time", lambda: time.time() - 100)
    clock = states(stock_dht().get_visible_maddrs()[0], status=5)["clock"]
    assert "behind ours" in clock["detail"]
    assert abs(float(clock["detail"].split()[0]) - 100) < 3
    assert "NTP" in clock["advice"]

    assert "DNS" in states("seed.invalid:4001", status=3)["name"]["advice"]
    bare = run(stock_p2p().get_visible_maddrs())[0]
    assert "has no DHT" in states(bare, status=3)["protocols"]["detail"]
