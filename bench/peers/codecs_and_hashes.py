"""Values, tensors and hashes from Python, beside msgpack, torch and hivemind."""

import random
from functools import partial

import hivekad
import msgpack
import torch
from beside import beside
from hivekad import _native
from hivemind import compression
from hivemind.averaging.averager import compute_schema_hash
from hivemind.dht.routing import DHTID
from hivemind.proto import runtime_pb2


def values() -> None:
    rng = random.Random(1)
    samples = {
        "a small dict": {"step": 120, "loss": 0.25, "host": "worker-3", "shape": [768, 768]},
        "900,000 floats": [rng.random() for _ in range(900_000)],
        "900,000 integers": [rng.randrange(1 << 40) for _ in range(900_000)],
        "50,000 small dicts": [{"name": f"layer-{i}", "size": i} for i in range(50_000)],
        "5 MB of bytes": rng.randbytes(5_000_000),
    }
    for name, value in samples.items():
        packed = msgpack.packb(value)
        assert _native.pack(value) == packed and _native.unpack(packed) == value
        for verb, ours, theirs, given in (
            ("Packing", _native.pack, msgpack.packb, value),
            ("Unpacking", _native.unpack, msgpack.unpackb, packed),
        ):
            beside(f"{verb} {name}", partial(ours, given), "`msgpack`", partial(theirs, given))


def stock_encode(tensor: torch.Tensor, kind: int) -> bytes:
    return compression.serialize_torch_tensor(tensor, kind).SerializeToString()


def stock_decode(message: bytes) -> torch.Tensor:
    return compression.deserialize_torch_tensor(runtime_pb2.Tensor.FromString(message))


def tensors() -> None:
    torch.manual_seed(1)
    large = torch.randn(5000, 5000)
    encode = partial(hivekad.encode_tensor, large, hivekad.Compression.FLOAT16)
    assert torch.equal(stock_decode(encode()), large.half().float())
    beside("Encoding 100 MB as float16", encode, "torch's `half()`", large.half)

    cases = [("10 MB", large[:500], kind) for kind in hivekad.Compression]
    for size, tensor, kind in [("4 kB", large[:1, :1000], hivekad.Compression.NONE), *cases]:
        encode = partial(hivekad.encode_tensor, tensor, kind)
        message = encode()
        decode = partial(hivekad.decode_tensor, message)
        assert torch.allclose(torch.from_dlpack(decode()), stock_decode(message), atol=1e-5)
        title = f"{size}, `{kind.name}`"
        beside(f"Encoding {title}", encode, "hivemind", partial(stock_encode, tensor, kind))
        beside(f"Decoding {title}", decode, "hivemind", partial(stock_decode, message))


def hashes() -> None:
    assert hivekad.key_id("greeting") == DHTID.generate("greeting").to_bytes()
    ours, theirs = partial(hivekad.key_id, "greeting"), partial(DHTID.generate, "greeting")
    beside("A key's id", ours, "hivemind", theirs)
    for count in 4, 4000:
        layers = [torch.zeros(8, 1 + i) for i in range(count)]
        assert hivekad.schema_hash(layers) == compute_schema_hash(layers)
        title, stock = f"The schema hash of {count:,} tensors", partial(compute_schema_hash, layers)
        beside(title, partial(hivekad.schema_hash, layers), "hivemind", stock)


if __name__ == "__main__":
    values()
    tensors()
    hashes()
