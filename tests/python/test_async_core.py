"""What the package gets from the library's asynchronous calls, and its view of a node."""

import os
import subprocess

import hivekad
import numpy as np


def test_sends_emits_and_waits_start_no_thread(script):
    source = """
        import os, threading, hivekad
        first = hivekad.DHT()
        second = hivekad.DHT(first.get_visible_maddrs())
        server, client = hivekad.Endpoint(first), hivekad.Endpoint(second)
        def echo(caller, stream):
            while (value := stream.receive()) is not None:
                stream.send(value)
        server.add_stream_handler("echo", echo)
        stream = client.open_stream(first.peer_id, "echo")
        stream.send(0)
        stream.receive()
        events = hivekad.Events(second)
        threads = set(os.listdir("/proc/self/task"))
        seen = set()
        def watch():
            while not done.is_set():
                seen.update(os.listdir("/proc/self/task"))
        done = threading.Event()
        watcher = threading.Thread(target=watch)
        watcher.start()
        barriers = [hivekad.Barrier(first, "b", rank, 201) for rank in range(200)]
        waits = [barrier.wait(return_future=True) for barrier in barriers]
        for number in range(20):
            stream.send_bytes(hivekad._native.pack(b"x" * 2**22))
            stream.receive()
            events.emit(f"topic {number}", number)
        assert not any(wait.done() for wait in waits)
        hivekad.Barrier(second, "b", 200, 201).wait()
        assert all(len(wait.result()) == 201 for wait in waits)
        done.set()
        watcher.join()
        stream.send(None)
        print(len(seen - threads - {str(watcher.native_id)}))
    """
    assert script(source) == "0\n"


def test_tensors_go_to_a_cpp_peer_and_back(start):
    command = [os.environ["HIVEKAD_CALL_PEER"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        address = peer.stdout.readline().decode().strip()
        stream = hivekad.Endpoint(start()).open_stream(address, "double_floats")
        floats = np.arange(6, dtype=np.float32).reshape(2, 3)
        stream.send_tensors([floats, np.array(7), np.zeros((0, 2), np.int8)])
        doubled, scalar, empty = map(np.asarray, stream.receive_tensors())
    assert doubled.tolist() == (2 * floats).tolist()
    assert (scalar.shape, int(scalar), empty.shape, empty.dtype) == ((), 7, (0, 2), np.int8)


def test_status_says_why_a_node_is_unhealthy(start):
    seed = start()
    assert (seed.status().problem, seed.status().storage_problem) == ("", "")
    healthy, _reachability, _peers, _records, _bytes = seed.status()
    assert healthy
    addresses = seed.get_visible_maddrs()
    seed.shutdown()
    with hivekad.DHT(addresses, ensure_bootstrap_success=False) as lost:
        assert not lost.status().healthy
        assert "cannot join the swarm" in lost.status().problem
        assert "problem='cannot join" in repr(lost.status())


def test_holders_scan_and_metrics(pair):
    first, second = pair
    assert all(first.store_many(list(range(2500)), list(range(2500)), ttl=60))
    assert first.store("dict", "x", subkey="a", ttl=60)
    assert first.remove(0)

    holders = first.holders("dict")
    assert {holder.peer.peer_id for holder in holders} == {first.peer_id, second.peer_id}
    assert all(it.up_to_date and it.version.found.value["a"].value == "x" for it in holders)
    assert isinstance(first.holders("nothing")[0].version.error, hivekad.NotFoundError)

    records = {(record.key_id, record.subkey): record.value for record in second.scan()}
    assert len(records) == 2500
    assert records[hivekad.key_id("dict"), "a"] == "x"
    assert (hivekad.key_id(0), None) not in records

    metrics = second.metrics()
    assert metrics["verdicts"]["stored"] >= 2502
    assert metrics["put"]["served"]["count"] == sum(metrics["put"]["served"]["buckets"]) > 0
