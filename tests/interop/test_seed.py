"""dhtnode as the seed of stock peers, and as a member of their swarm."""

import signal
import time

from daemons import wait_until
from swarm_calls import NO_CACHE, address_of, get, holders, store


def in_an_hour():
    return time.time() + 3600


async def list_contacts(_, node):
    return {str(peer_id) for peer_id in node.protocol.routing_table.peer_id_to_uid}


def contacts_of(peer):
    return peer.run_coroutine(list_contacts)


def test_stock_peers_join_meet_and_outlive_their_only_seed(dhtnode, stock_dht, tmp_path):
    seed = dhtnode()
    full = [stock_dht(seed.address, **NO_CACHE) for _ in range(2)]
    full.append(stock_dht(seed.address, identity_path=str(tmp_path / "rsa.id"), **NO_CACHE))
    client = stock_dht(seed.address, client_mode=True, **NO_CACHE)
    assert str(full[2].peer_id).startswith("Qm")

    members = {seed.peer_id, *(str(peer.peer_id) for peer in full)}
    for peer in [*full, client]:
        wait_until(lambda p=peer: contacts_of(p) == members - {str(p.peer_id)}, "they have met")
    assert client.store("before", (1, "x"), in_an_hour())
    assert holders(seed.address, "before") == dict.fromkeys(members, "latest")

    seed.stop(signal.SIGKILL)
    assert full[0].store("after", b"seed", in_an_hour(), subkey=1)
    for peer in [*full, client]:
        assert peer.get("before", latest=True).value == (1, "x")
        assert peer.get("after", latest=True).value[1].value == b"seed"
    assert stock_dht(address_of(full[1])).get("before").value == (1, "x")


def test_we_join_through_a_stock_seed_and_reach_peers_known_only_by_id(dhtnode, stock_dht):
    seed = stock_dht()
    others = [stock_dht(address_of(seed)) for _ in range(3)]
    node = dhtnode("--peer", address_of(seed))
    wait_until(lambda: all(node.peer_id in contacts_of(p) for p in others), "we have met them all")

    expiration = in_an_hour()
    assert store(address_of(seed), "k", [1.0, None], expiration)["replicas"] == 5
    assert list(holders(node.address, "k").values()) == ["latest"] * 5
    assert others[0].get("k") == ([1.0, None], expiration)

    # A newcomer that has never been told our address finds it.
    assert node.peer_id in contacts_of(stock_dht(address_of(others[1])))


def test_a_stock_holders_refusal_is_explained(stock_dht):
    holder = address_of(stock_dht())
    expiration = in_an_hour()
    assert store(holder, "k", 1, expiration)["replicas"] == 1
    assert store(holder, "k", 1, expiration)["replicas"] == 1
    assert store(holder, "k", 2, expiration)["refusals"][0]["verdict"] == "conflict"
    assert store(holder, "k", 2, expiration - 1)["refusals"][0]["verdict"] == "superseded"


def test_records_are_handed_over_in_both_directions(dhtnode, stock_dht):
    def holds_all(peer_id, through):
        return all(holders(through, key).get(peer_id) == "latest" for key in ["plain", "dict"])

    first = stock_dht()
    assert first.store("plain", 1, in_an_hour())
    assert first.store("dict", 2, in_an_hour(), subkey="a")
    assert first.store("dict", 3, in_an_hour(), subkey="b")
    node = dhtnode("--peer", address_of(first))
    wait_until(lambda: holds_all(node.peer_id, node.address), "we have been given the records")

    first.shutdown()
    second = stock_dht(node.address)
    wait_until(lambda: holds_all(str(second.peer_id), node.address), "we have passed them on")
    assert set(get(address_of(second), "dict")[0]) == {"a", "b"}


def test_a_killed_seed_calls_its_old_peers_and_strands_no_newcomer(dhtnode, stock_dht, tmp_path):
    seed = dhtnode("--data-dir", tmp_path)
    old = stock_dht(seed.address)
    saved = tmp_path / "peers"
    wait_until(lambda: saved.exists() and str(old.peer_id) in saved.read_text(), "it is saved")
    seed.stop(signal.SIGKILL)
    assert old.store("while down", 1, in_an_hour())
    assert contacts_of(old) == set()

    again = dhtnode("--data-dir", tmp_path)
    assert again.address == seed.address
    wait_until(lambda: contacts_of(old) == {seed.peer_id}, "the seed has called")
    assert stock_dht(seed.address).get("while down").value == 1


def test_a_second_node_on_one_identity_refuses_to_join(dhtnode, stock_dht, tmp_path):
    identity = ["--identity", tmp_path / "key"]
    for seed in [address_of(stock_dht()), dhtnode().address]:
        first = dhtnode("--peer", seed, *identity)
        wait_until(lambda s=seed, f=first: f.peer_id in holders(s), "the first has joined")
        second = dhtnode("--peer", seed, *identity)
        assert second.process.wait(60) == 6
        assert f"the identity {first.peer_id} is in use by another node" in second.log

        first.stop(signal.SIGKILL)
        successor = dhtnode("--peer", seed, *identity)
        wait_until(lambda s=successor: "in a swarm" in s.log, "its successor has joined")
        successor.stop()
