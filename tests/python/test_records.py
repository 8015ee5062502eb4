"""Stores and reads, their values, and the options of a node."""

import collections
import logging
import os
import pickle
import signal
import socket

import hivekad
import pytest
from daemons import Daemon, wait_until

VALUES = [
    None,
    True,
    0,
    -(2**63),
    2**64 - 1,
    1.0,
    float("inf"),
    "",
    "héllo \0 🐝",
    b"\xff\0",
    [1, (2, [3])],
    ((),),
    {"b": 1, "a": {(1, b"x"): None}, 3: 4.5},
    hivekad.ExtType(5, b"x"),
]


def test_values_come_back_with_their_types(pair):
    writer, reader = pair
    expiration = hivekad.get_dht_time() + 600
    for key, value in enumerate(VALUES):
        assert writer.store(key, value, expiration) is True
        found = reader.get(key)
        assert repr(found.value) == repr(value)
        assert found == (value, expiration) and found.expiration_time == expiration
    assert reader.get("missing") is None


def test_near_relatives_are_stored_as_the_plain_types(start):
    dht = start()
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    point = collections.namedtuple("Point", "x y")(1, 2)
    dht.store("key", [bytearray(b"a"), memoryview(b"abc")[::2], ordered, point], ttl=600)
    assert repr(dht.get("key").value) == "[b'a', b'ac', {'b': 2, 'a': 1}, (1, 2)]"


def test_keys_have_the_ids_that_hivemind_gives_them():
    assert hivekad.key_id("a").hex() == "9eddb6860ecf7699015ffff67e3b375820a48cad"
    assert hivekad.key_id(b"a").hex() == "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8"
    assert hivekad.key_id(1.0).hex() == "bd5dbd57e70cea3aa5048389b511b9f975321d59"


def test_a_map_that_python_could_not_hash_is_still_read(start):
    dht = start()
    # A tuple that holds {[1]: 2, {}: 3}.
    dht.store("key", hivekad.ExtType(0x40, b"\x91\x82\x91\x01\x02\x80\x03"), ttl=600)
    assert dht.get("key").value == ({(1,): 2, b"\x80": 3},)


def test_subkeys_make_a_nested_dictionary(pair):
    first, second = pair
    soon = hivekad.get_dht_time() + 600
    assert first.store("key", "one", soon, subkey="a")
    assert second.store("key", "two", soon + 1, ("b", 2))
    items, expiration = first.get("key", latest=True)
    assert items == {"a": ("one", soon), ("b", 2): ("two", soon + 1)}
    assert items["a"].value == "one" and expiration == soon + 1


def test_an_earlier_value_loses_and_the_outcome_says_why(pair):
    first, second = pair
    now = hivekad.get_dht_time()
    stored = first.outcomes.store("key", "late", now + 600)
    assert stored and (stored.replicas, stored.local_only) == (2, False)
    assert second.store("key", "early", now + 300) is False
    assert second.store("other", "expired", now - 60) is False
    lost = second.outcomes.store("key", "early", now + 300)
    assert not lost and isinstance(lost.error, hivekad.RefusedError)
    assert {refusal.verdict for refusal in lost.refusals} == {"superseded"}
    assert second.outcomes.get("key").found.value == "late"
    assert second.get("key", sufficient_expiration_time=now + 1).value == "late"


def test_outcomes_tell_a_missing_key_from_a_missing_swarm(start):
    seed = start()
    client = start(seed, client_mode=True)
    assert client.outcomes.get("key").error.code == "not_found"
    seed.shutdown()
    assert isinstance(client.outcomes.get("key").error, hivekad.UnreachableError)
    assert client.store("key", 1, ttl=600) is False
    for call in (client.get, client.remove, lambda key: client.get_many([key])):
        with pytest.raises(hivekad.UnreachableError):
            call("key")


def test_a_read_that_runs_out_of_time_raises():
    with Daemon() as daemon, hivekad.DHT(daemon.address, client_mode=True) as dht:
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(daemon.process.pid, os.WUNTRACED)
        with pytest.raises(hivekad.TimedOutError):
            dht.get("key", timeout=0.05)


def test_records_are_removed_and_replaced(pair):
    first, second = pair
    assert first.store_many(["key"] * 2, [1, 2], subkeys=["a", "b"], ttl=1e7) == [True, True]
    assert second.store("key", 3, subkey="b", ttl=600) is False
    assert second.store("key", 3, subkey="b", ttl=600, replace=True) is True
    with first.watch("key") as watch:
        assert len(watch.next()) == 2
        assert second.remove("key", "a") is True
        assert [(it.kind, it.subkey) for it in watch.next()] == [("gone", "a")]
    items, expiration = first.get("key")
    assert items == {"b": (3, expiration)} and expiration < hivekad.get_dht_time() + 601
    assert second.remove("key", return_future=True).result() is True
    assert first.get("key") is None and first.remove("key") is False


def test_a_value_that_is_too_large_is_refused_before_it_takes_the_memory(script):
    source = """
        import resource, hivekad
        with hivekad.DHT() as dht:
            for value in [[bytes(1 << 20)] * 4000, [[None] * 10_000] * 10_000]:
                assert "max_value_bytes" in str(dht.outcomes.store("key", value, ttl=60).error)
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    """
    assert int(script(source)) < 150


def test_batches_keep_the_order_of_their_keys(pair):
    writer, reader = pair
    now = hivekad.get_dht_time()
    assert writer.store_many(range(100), map(str, range(100)), now + 600) == [True] * 100
    assert writer.store_many([0, "d"], ["x", "y"], [now + 1, now + 600], [None, 7]) == [False, True]
    found = reader.get_many([99, "missing", 0, "d"], latest=True)
    assert [it and it.value for it in found] == ["99", None, "0", {7: ("y", now + 600)}]
    assert [bool(it) for it in reader.outcomes.get_many([1, "missing"])] == [True, False]
    assert reader.get_many([]) == [] and writer.store_many([], [], ttl=1) == []


def test_bad_arguments_name_their_cause(start):
    dht = start()
    loop = []
    loop.append(loop)
    for call, kind, text in [
        (lambda: dht.store("key", {1}, ttl=1), TypeError, "not set"),
        (lambda: dht.store("key", 2**64, ttl=1), ValueError, "only integers from"),
        (lambda: dht.store("key", loop, ttl=1), ValueError, "contains itself"),
        (lambda: dht.store("key", "\ud800", ttl=1), UnicodeError, "surrogate"),
        (lambda: dht.store("key", 1), TypeError, "expiration_time or ttl"),
        (lambda: dht.store("key", 1, "soon"), TypeError, "expiration_time must be a number"),
        (lambda: dht.store("key", 1, float("nan")), ValueError, "finite"),
        (lambda: dht.store("key", 1, ttl=-1), ValueError, "above zero"),
        (lambda: dht.store("key", 1, ttl=1, subkey=[1]), ValueError, "subkey"),
        (lambda: dht.keep_alive("key", 1, hivekad.get_dht_time() + 60), ValueError, "a duration"),
        (lambda: dht.store_many([1, 2], [1], ttl=1), ValueError, "2 keys, but 1 values"),
        (lambda: dht.get_many("key"), TypeError, "keys must be a list"),
        (lambda: dht.get("key", timeout=float("nan")), ValueError, "timeout"),
        (lambda: start(host_maddrs=["nonsense/"]), ValueError, "nonsense"),
        (lambda: start(num_replicas="5"), TypeError, "num_replicas must be an integer"),
        (lambda: start(limits={"max_vlaue_bytes": 1}), ValueError, "only: .*max_value_bytes"),
        (lambda: start(intial_peers=[]), TypeError, "intial_peers"),
        (lambda: start(use_ipfs=True), ValueError, "use_ipfs"),
        (lambda: start(allowed_peers=[]), ValueError, "allowed_peers is empty"),
        (lambda: pickle.dumps(dht), TypeError, "get_visible_maddrs"),
    ]:
        with pytest.raises(kind, match=text):
            call()


def test_a_lease_renews_until_it_is_closed(pair):
    holder, reader = pair
    with holder.keep_alive("key", "here", ttl=0.5) as lease:
        first = lease.last_renewal.expiration_time
        wait_until(lambda: (reader.get("key", latest=True) or (0, 0))[1] > first, "it is renewed")


def test_a_lease_is_updated_and_its_end_removes_the_record(pair):
    holder, reader = pair
    with holder.keep_alive("key", "starting", ttl=600) as lease:
        lease.update("ready")
        assert reader.get("key").value == "ready"
    assert reader.get("key") is None
    holder.keep_alive("key", "again", ttl=600)
    holder.shutdown()
    assert reader.get("key") is None


def test_a_node_is_started_and_stopped_as_hiveminds_is():
    dht = hivekad.DHT(start=False, num_workers=4, nat_port_map=False, use_ipfs=False)
    assert not dht.is_alive()
    with pytest.raises(hivekad.StoppedError, match="run_in_background"):
        dht.get("key")
    dht.run_in_background()
    assert dht.is_alive() and dht.status().healthy
    dht.shutdown()
    dht.shutdown()
    dht.join()
    assert not dht.is_alive()
    for call in (lambda: dht.get("key"), lambda: hivekad.Endpoint(dht)):
        with pytest.raises(hivekad.StoppedError):
            call()


def test_a_failed_join_names_the_seed_and_frees_the_folder(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        with pytest.raises(hivekad.UnreachableError, match=str(port)):
            hivekad.DHT(f"127.0.0.1:{port}", data_dir=tmp_path)
        options = {"data_dir": tmp_path, "ensure_bootstrap_success": False}
        with hivekad.DHT(f"127.0.0.1:{port}", **options) as dht:
            assert not dht.status().healthy


def test_a_data_folder_keeps_the_identity_and_the_records(start, tmp_path):
    with start(data_dir=tmp_path) as dht:
        peer_id = dht.peer_id
        assert dht.store("key", "kept", ttl=600)
        with pytest.raises(hivekad.LocalFailureError, match="in use"):
            start(data_dir=tmp_path)
    again = start(data_dir=str(tmp_path))
    assert again.peer_id == peer_id and again.get("key").value == "kept"


def test_options_reach_the_node(start, caplog):
    caplog.set_level(logging.INFO, "hivekad")
    key = "/key/swarm/psk/1.0.0/\n/base16/\n" + "ab" * 32
    announced = "/dns4/seed.invalid/tcp/1"
    dht = start(swarm_key=key, announce_maddrs=[announced], limits={"max_value_bytes": 100})
    assert dht.get_visible_maddrs() == [f"{announced}/p2p/{dht.peer_id}"]
    assert "max_value_bytes" in str(dht.outcomes.store("key", bytes(101), ttl=600).error)
    wait_until(lambda: "only peers with the swarm key" in caplog.text, "it logs")


def test_peer_ids_name_a_daemon(start):
    with Daemon() as daemon, hivekad.DHT(f" {daemon.host_port}, {daemon.address}\n") as dht:
        (peer,) = dht.peers()
        assert peer.peer_id == daemon.peer_id == str(peer.peer_id)
        assert {peer.peer_id} == {hivekad.PeerID.from_base58(daemon.peer_id)}
        assert pickle.loads(pickle.dumps(peer.peer_id)) == peer.peer_id.to_bytes()
        assert peer.peer_id != dht.peer_id
