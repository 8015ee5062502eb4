import queue
import threading

import hivekad
import numpy as np
import pytest
from daemons import PATIENCE, wait_until


def test_values_and_bytes_are_called_and_answered(pair, endpoints):
    server, client, peer = endpoints
    server.add_handler("who", lambda caller, request: (str(caller.peer_id), request))
    server.add_unary_handler("reverse", lambda caller, request: request[::-1])
    assert client.call(peer, "who", [1]) == (pair[1].peer_id, [1])
    addresses = pair[0].get_visible_maddrs()
    assert client.call_unary(addresses[0], "reverse", b"abc") == b"cba"
    future = client.call_unary(str(peer), "reverse", b"xy", addresses=addresses, return_future=True)
    assert future.result() == b"yx"
    assert client.wait_for_peers(1) == [peer]
    assert server.remove_handler("who") and not server.remove_handler("who")
    with pytest.raises(hivekad.UnsupportedError):
        client.call(peer, "who")


def test_a_handlers_failure_reaches_its_caller(endpoints):
    server, client, peer = endpoints
    server.add_handler("divide", lambda caller, request: 1 / request)
    server.add_handler("set", lambda caller, request: {1})
    server.add_handler("exit", lambda caller, request: exec("raise SystemExit"))
    for name, text in [
        ("divide", "ZeroDivisionError: div"),
        ("set", "not set"),
        ("exit", "SystemExit"),
    ]:
        with pytest.raises(hivekad.HandlerError, match=text):
            client.call(peer, name, 0)
    with pytest.raises(hivekad.InvalidArgumentError):
        server.add_handler("divide", print)


def test_handlers_run_side_by_side_and_may_use_the_node(pair, endpoints):
    server, client, peer = endpoints
    together = threading.Barrier(4, timeout=PATIENCE)
    server.add_handler("meet", lambda caller, key: pair[0].store(key, together.wait(), ttl=600))
    calls = [client.call(peer, "meet", key, return_future=True) for key in range(4)]
    assert [call.result() for call in calls] == [True] * 4


def test_cancelling_a_call_tells_its_handler(endpoints):
    server, client, peer = endpoints
    callers = queue.Queue()

    def linger(caller, request):
        callers.put(caller)
        wait_until(lambda: caller.cancelled, "the caller gives up")

    server.add_handler("linger", linger)
    future = client.call(peer, "linger", return_future=True)
    caller = callers.get(timeout=PATIENCE)
    assert not caller.cancelled and future.cancel()
    wait_until(lambda: caller.cancelled, "the handler is told")


def test_a_handler_may_shut_its_own_node_down(pair, endpoints):
    server, client, peer = endpoints
    server.add_handler("quit", lambda caller, request: pair[0].shutdown())
    client.call(peer, "quit", return_future=True)
    pair[0].join(PATIENCE)
    assert not pair[0].is_alive()
    with pytest.raises(hivekad.StoppedError, match="closed"):
        server.remove_handler("quit")


def test_a_stream_carries_each_form(endpoints):
    server, client, peer = endpoints

    def echo(caller, stream):
        stream.send(stream.receive())
        stream.send_bytes(stream.receive_bytes())
        stream.send_frames(stream.receive_frames())
        stream.write(stream.read(1))

    server.add_stream_handler("echo", echo)
    with client.open_stream(peer, "echo") as stream:
        assert stream.peer_id == peer
        with pytest.raises(hivekad.TimedOutError, match="0.07 s"):
            stream.receive(0.07)
        stream.send({"a": (1,)})
        assert stream.receive() == {"a": (1,)}
        data = bytearray(b"abc")
        stream.send_bytes(data)
        data.clear()  # Raises if its buffer is still held.
        assert stream.receive_bytes() == b"abc"
        stream.send_frames([b"", bytes(300_000), np.array([1], "<u2")])
        assert stream.receive_frames() == [b"", bytes(300_000), b"\1\0"]
        stream.write(b"x")
        assert stream.read() == b"x"
        with pytest.raises(hivekad.ClosedError):
            stream.read()


def test_a_stream_ends_with_its_handler_and_tells_of_its_failure(endpoints):
    server, client, peer = endpoints
    kept = []

    def fail(caller, stream):
        kept.append(stream)
        raise KeyError(stream.receive())

    server.add_stream_handler("fail", fail)
    stream = client.open_stream(peer, "fail")
    stream.send("lost")
    with pytest.raises(hivekad.HandlerError, match="KeyError: 'lost'"):
        stream.receive()
    with pytest.raises(hivekad.ClosedError, match="handler returned"):
        kept[0].send(1)


def test_tensors_cross_as_frames_and_as_hiveminds_items(endpoints):
    server, client, peer = endpoints

    def double(caller, stream):
        stream.send_tensors(2 * np.asarray(tensor) for tensor in stream.receive_tensors())

    def negate(caller, items):
        for tensor in hivekad.combine_tensors(items):
            for message in hivekad.split_tensor(-np.asarray(tensor)):
                items.send(message)

    server.add_stream_handler("double", double)
    server.add_streaming_handler("negate", negate)
    big = np.random.default_rng(1).random((300, 500), np.float32)
    arrays = [big, big.T, np.array(3), np.empty((0, 2))]
    with client.open_stream(peer, "double") as stream:
        stream.send_tensors(arrays)
        for sent, received in zip(arrays, stream.receive_tensors(), strict=True):
            np.testing.assert_array_equal(np.asarray(received), 2 * sent, strict=True)
    with client.open_stream(peer, "double") as stream:
        stream.send_frames([b"\x91\x93\x91\x09\xa4int8\xc2", b"too short for 9"])
        with pytest.raises(hivekad.HandlerError, match="MalformedError"):
            stream.receive_tensors()
    with client.call_streaming(peer, "negate") as items:
        for message in hivekad.split_tensor(big):
            items.send(message)
        items.finish()
        (negated,) = hivekad.combine_tensors(items)
        assert np.array_equal(negated, -big)


def test_a_call_of_many_small_items_is_refused_before_they_are_decoded(script):
    source = """
        import resource, hivekad
        with hivekad.DHT() as first, hivekad.DHT(first.get_visible_maddrs()) as second:
            hivekad.Endpoint(first).add_handler("count", lambda caller, items: len(items))
            client = hivekad.Endpoint(second)
            assert client.call(first.peer_id, "count", [None] * 100_000) == 100_000
            # A tuple of twenty million Nones, as it is on the wire.
            header = b"\\xdd" + (20_000_000).to_bytes(4, "big")
            nones = hivekad.ExtType(0x40, header + b"\\xc0" * 20_000_000)
            try:
                client.call(first.peer_id, "count", nones)
            except hivekad.Error as error:
                assert "max_buffered_bytes" in str(error), error
                print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
    """
    assert int(script(source)) < 250
