"""The four kinds of call, in both directions between us and stock hivemind."""

import ast
import asyncio

import pytest
from hivemind.p2p import P2P, P2PHandlerError, PeerID
from hivemind.proto.test_pb2 import TestRequest as Number
from hivemind.utils import MSGPackSerializer
from programs import run as run_program

CASES = [
    ("square", 10, 100),
    ("add", (1, 2), 3),
    ("add", ([1, 2, 3], [12, 13]), [1, 2, 3, 12, 13]),
    ("cube", 2, 8),
    ("echo", bytes(1 << 20), bytes(1 << 20)),
]
FUNCTIONS = {
    "square": lambda x: x**2,
    "add": lambda pair: pair[0] + pair[1],
    "cube": lambda x: x**3,
    "echo": lambda x: x,
    "boom": lambda x: 1 / 0,
}


def packed(number):
    return Number(number=number).SerializeToString()


class Ours:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        self.id = PeerID.from_base58(self.address.rsplit("/", 1)[1])

    def call(self, *order):
        print(repr(order), file=self.process.stdin, flush=True)
        return ast.literal_eval(self.process.stdout.readline())


@pytest.fixture
def ours(spawn):
    return Ours(spawn("call_peer"))


async def exchange(reader, writer, value):
    await P2P.send_raw_data(MSGPackSerializer.dumps(value), writer)
    return MSGPackSerializer.loads(await P2P.receive_raw_data(reader))


def serving(function):
    async def handler(_, reader, writer):
        try:
            while True:
                value = MSGPackSerializer.loads(await P2P.receive_raw_data(reader))
                await P2P.send_raw_data(MSGPackSerializer.dumps(function(value)), writer)
        except (asyncio.IncompleteReadError, ZeroDivisionError):
            writer.close()

    return handler


async def square(request, _):
    if request.number == 0:
        raise ValueError("boom")
    return Number(number=request.number**2)


async def squares(requests, context):
    # All input first: if more comes after a handler has failed, its daemon resets the stream, and
    # may drop the error.
    for request in [request async for request in requests]:
        yield await square(request, context)


async def each(numbers):
    for number in numbers:
        yield Number(number=number)
        if number == 0:
            # The handler fails, and a stock caller that writes more may get a broken pipe instead.
            await asyncio.Event().wait()


def test_a_stock_peer_calls_us(ours, stock_p2p, run):
    stock = stock_p2p(initial_peers=[ours.address])

    async def call(name, *values):
        _, reader, writer = await stock.call_binary_stream_handler(ours.id, name)
        replies = [await exchange(reader, writer, value) for value in values]
        writer.close()
        return replies

    async def stream(*numbers):
        replies = await stock.iterate_protobuf_handler(ours.id, "twice", each(numbers), Number)
        return [reply.number async for reply in replies]

    def unary(number):
        return run(stock.call_protobuf_handler(ours.id, "unary", Number(number=number), Number))

    with pytest.raises(asyncio.IncompleteReadError):
        run(call("boom", 1))
    with pytest.raises(P2PHandlerError, match="boom"):
        unary(0)
    with pytest.raises(P2PHandlerError, match="boom"):
        run(stream(1, 0))

    for name, request, reply in CASES:
        assert run(call(name, request)) == [reply]
    assert run(call("who", None)) == [str(stock.peer_id)]
    assert run(call("values", 1, ("two",), b"3")) == [1, ("two",), b"3"]
    assert unary(7).number == 7
    assert run(stream(1, 2)) == [1, 1, 2, 2]


def test_we_call_a_stock_peer_by_its_id_alone(spawn, dhtnode, stock_p2p, run):
    seed = dhtnode()
    stock = stock_p2p(initial_peers=[seed.address])
    for name, function in FUNCTIONS.items():
        run(stock.add_binary_stream_handler(name, serving(function)))
    run(stock.add_protobuf_handler("unary", square, Number))
    run(
        stock.add_protobuf_handler(
            "squares", squares, Number, stream_input=True, stream_output=True
        )
    )
    ours = Ours(spawn("call_peer", seed.address))

    def call(kind, name, request):
        # In a thread, since the stock handlers run on this one's event loop.
        return run(asyncio.to_thread(ours.call, kind, str(stock.peer_id), name, request))

    for name, request, reply in CASES:
        assert call("value", name, request) == reply
    assert call("stream", "square", [2, 3, 4]) == [4, 9, 16]
    assert call("unary", "unary", packed(10)) == packed(100)
    assert call("items", "squares", [packed(2), packed(3)]) == [packed(4), packed(9)]

    assert call("value", "boom", 1)[0] == "handler_failed"
    for kind, name, request in [("unary", "unary", b""), ("items", "squares", [b""])]:
        code, message = call(kind, name, request)
        assert code == "handler_failed" and "boom" in message
    for kind, request in [("value", 1), ("unary", b""), ("stream", []), ("items", [])]:
        assert call(kind, "nobody", request)[0] == "unsupported"

    # By its address, a peer need not be in any swarm.
    address = str(run(stock.get_visible_maddrs())[0])
    command = ["dhttool", "call", address, "square", "12", "--value-as", "literal"]
    assert run(asyncio.to_thread(run_program, *command)).stdout == "144\n"
