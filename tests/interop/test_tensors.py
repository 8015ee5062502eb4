"""Tensors between our test program and stock hivemind."""

import asyncio
from types import SimpleNamespace

import pytest
import torch
from hivemind.compression import (
    deserialize_tensor_stream,
    deserialize_torch_tensor,
    serialize_torch_tensor,
)
from hivemind.p2p import P2PHandlerError, PeerID
from hivemind.proto.runtime_pb2 import CompressionType, ExpertRequest, ExpertResponse
from hivemind.utils.streaming import split_for_streaming


def count_up(*shape):
    return torch.arange(shape[0] * shape[1], dtype=torch.float32).reshape(shape)


def chunks_of(*tensors):
    return [part for it in tensors for part in split_for_streaming(serialize_torch_tensor(it))]


def add(first, second):
    if first.shape != second.shape:
        raise ValueError("no sum for these shapes")
    return first + second


@pytest.fixture
def pair(spawn, stock_p2p, run):
    ours = spawn("tensor_peer")
    address = ours.stdout.readline().strip()
    stock = stock_p2p(initial_peers=[address])
    our_id = PeerID.from_base58(address.split("/")[-1])

    def call(name, *messages):
        request = ExpertRequest(tensors=messages)
        return run(stock.call_protobuf_handler(our_id, name, request, ExpertResponse)).tensors[0]

    return SimpleNamespace(ours=ours, stock=stock, our_id=our_id, call=call)


def test_stock_calls_us(pair, run):
    async def stream(*tensors):
        async def requests():
            for part in chunks_of(*tensors):
                yield ExpertRequest(tensors=[part])

        replies = await pair.stock.iterate_protobuf_handler(
            pair.our_id, "add_chunks", requests(), ExpertResponse
        )
        return [part async for reply in replies for part in reply.tensors]

    def unary(*tensors):
        return pair.call("add", *map(serialize_torch_tensor, tensors))

    small, large, empty = count_up(2, 3), count_up(300, 301), count_up(0, 3)
    assert unary(small, small + 1) == serialize_torch_tensor(2 * small + 1)
    assert len(chunks_of(large)) == 6
    for tensor in (small, large, empty):
        assert run(stream(tensor, tensor + 1)) == chunks_of(2 * tensor + 1)
    with pytest.raises(P2PHandlerError, match="the shapes differ"):
        unary(small, count_up(3, 2))
    with pytest.raises(P2PHandlerError, match="the shapes differ"):
        run(stream(small, count_up(3, 2)))


def test_we_call_stock(pair, run):
    async def add_whole(request, _context):
        total = add(*map(deserialize_torch_tensor, request.tensors))
        return ExpertResponse(tensors=[serialize_torch_tensor(total)])

    async def add_chunks(requests, _context):
        terms = await deserialize_tensor_stream(request.tensors async for request in requests)
        for part in chunks_of(add(*terms)):
            yield ExpertResponse(tensors=[part])

    streams = {"stream_input": True, "stream_output": True}
    run(pair.stock.add_protobuf_handler("add", add_whole, ExpertRequest))
    run(pair.stock.add_protobuf_handler("add_chunks", add_chunks, ExpertRequest, **streams))
    address = run(pair.stock.get_visible_maddrs())[0]

    def ask(*words):
        print(address, *words, file=pair.ours.stdin, flush=True)
        return run(asyncio.to_thread(pair.ours.stdout.readline)).strip()

    for name in ("add", "add_chunks"):
        for shape in ((2, 3), (300, 301)):
            expected = (2 * count_up(*shape)).numpy().tobytes()
            assert bytes.fromhex(ask(name, *shape, *shape)) == expected
        error = ask(name, 2, 3, 3, 2)
        assert error.startswith("handler_failed: ")
        assert "no sum for these shapes" in error


def test_dtypes_and_compressions(pair):
    def recode(message, compression=CompressionType.NONE):
        return pair.call("recode", message, serialize_torch_tensor(torch.tensor(compression)))

    torch.manual_seed(0)
    noise = torch.randn(70, 130) * 10
    names = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32"
    for name in [*names.split(), "float64", "complex64", "complex128"]:
        message = serialize_torch_tensor(noise.abs().to(getattr(torch, name)))
        assert recode(message) == message, name

    for dtype in (torch.float16, torch.float32, torch.float64):
        for name in ("MEANSTD_16BIT", "FLOAT16", "QUANTILE_8BIT", "UNIFORM_8BIT"):
            if "8BIT" in name and dtype != torch.float32:
                continue
            source = noise.to(dtype, copy=True).requires_grad_()
            message = serialize_torch_tensor(source, CompressionType.Value(name))
            expected = serialize_torch_tensor(deserialize_torch_tensor(message))
            assert recode(message) == expected, (name, dtype)

    # Two whole blocks and a part of one, each with a scale of its own; and less than one block.
    for dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        for source in (noise * torch.arange(70)[:, None], noise[0, :3]):
            message = serialize_torch_tensor(source.to(dtype), CompressionType.BLOCKWISE_8BIT)
            expected = serialize_torch_tensor(deserialize_torch_tensor(message))
            assert recode(message) == expected, (dtype, source.shape)

    ours = recode(serialize_torch_tensor(noise), CompressionType.MEANSTD_16BIT)
    stock = serialize_torch_tensor(noise, CompressionType.MEANSTD_16BIT)
    # At most one step of float16 apart, where a mean's last bit tips the rounding.
    torch.testing.assert_close(*map(deserialize_torch_tensor, (ours, stock)), rtol=2e-3, atol=1e-3)

    # Every float16, each tie between two of them, and what is out of range.
    halves = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.float16).float()
    ties = (halves[1:] + halves[:-1]) / 2
    numbers = torch.cat([halves, ties, halves * 1.0007, halves * 3, halves / 3])
    numbers = numbers[~numbers.isnan()]
    narrow = serialize_torch_tensor(numbers, CompressionType.FLOAT16)
    assert recode(serialize_torch_tensor(numbers), CompressionType.FLOAT16) == narrow
    assert recode(narrow) == serialize_torch_tensor(deserialize_torch_tensor(narrow))
