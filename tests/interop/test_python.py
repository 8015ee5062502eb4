"""Our Python package beside stock hivemind, in one process with torch."""

import os
import sys
from pathlib import Path

import hivemind
import pytest
import torch
from hivemind.averaging.averager import compute_schema_hash
from hivemind.compression import deserialize_torch_tensor, serialize_torch_tensor
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.p2p import PeerID
from hivemind.proto import runtime_pb2
from hivemind.utils.multiaddr import Multiaddr

sys.path.insert(0, str(Path(os.environ["HIVEKAD_BIN"]).parent / "python"))
import hivekad  # noqa: E402

VALUE = {"step": (1, [2.0, None]), "name": "é", "raw": b"\xff", "flag": True}


def users_script(library, peers, name, now):
    """Knows nothing of which library it has."""
    dht = library.DHT(initial_peers=peers, start=True, nat_port_map=False, startup_timeout=120)
    said = [
        dht.store(name, VALUE, now + 600),
        dht.store(name, "older", expiration_time=now + 300),
        dht.store(name, "expired", library.utils.get_dht_time() - 60),
        dht.store(("shared", 1), name, now + 600, subkey=name, return_future=True).result(),
        dht.get(name) == (VALUE, now + 600),
        dht.get(name, latest=True, return_future=True).result().expiration_time - now,
        dht.get("missing"),
        dht.get(("shared", 1), latest=True).value[name].value == name,
        dht.peer_id.to_base58() in str(dht.get_visible_maddrs()[0]),
        dht.client_mode,
        dht.is_alive(),
    ]
    return dht, said


def test_one_script_runs_with_either_import(stock_dht):
    seed = stock_dht()
    now = float(int(hivekad.get_dht_time()))
    ours, we_said = users_script(hivekad, seed.get_visible_maddrs(), "ours", now)
    # This forks a process in which our node is running.
    theirs, they_said = users_script(hivemind, ours.get_visible_maddrs(), "theirs", now)
    try:
        assert (
            we_said
            == they_said
            == [True, False, False, True, True, 600, None, True, True, False, True]
        )
        for key in ("ours", "theirs", ("shared", 1)):
            assert theirs.get(key, latest=True) == ours.get(key, latest=True)
        assert set(ours.get(("shared", 1), latest=True).value) == {"ours", "theirs"}
        assert theirs.peer_id in [peer.peer_id for peer in ours.peers()]
    finally:
        ours.shutdown()
        theirs.shutdown()


def test_an_identity_file_and_its_signatures_suit_both(stock_dht, tmp_path):
    path = tmp_path / "identity"
    with hivekad.DHT(identity_path=path) as first:
        assert first.peer_id == PeerID.from_identity(path.read_bytes())
    key = hivekad.SigningKey(path)
    theirs = stock_dht(record_validators=[RSASignatureValidator()])
    with hivekad.DHT(theirs.get_visible_maddrs(), signing_keys=[key], client_mode=True) as ours:
        assert ours.store("key", 120, ttl=600, subkey=key.owner_tag())
    assert theirs.get("key", latest=True).value[key.owner_tag()].value == 120


def test_hiveminds_peer_id_is_stored_as_its_bytes():
    peer = PeerID(b"\x12\x20" + bytes(32))
    assert hivekad.key_id([peer]) == hivekad.key_id([peer.to_bytes()])


def test_schema_hashes_are_hiveminds():
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2)).bfloat16()
    state = model.state_dict()
    assert hivekad.schema_hash(model.parameters()) == compute_schema_hash(list(model.parameters()))
    assert hivekad.schema_hash(state) == compute_schema_hash([state[it] for it in sorted(state)])
    assert hivekad.schema_hash(model) == hivekad.schema_hash(state)
    listed = torch.nn.ParameterList(model.parameters())
    assert hivekad.schema_hash(listed) == hivekad.schema_hash(model.parameters())
    weight, ghost = torch.ones(2, 3), torch.empty(5, device="meta")
    assert hivekad.schema_hash([weight.numpy(), ghost]) == compute_schema_hash([weight, ghost])


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.int64, torch.bfloat16, torch.float8_e5m2, torch.complex64]
)
def test_torch_tensors_are_shared(dtype):
    tensor = torch.arange(6).reshape(2, 3).to(dtype)
    back = torch.from_dlpack(hivekad.Tensor(tensor))
    assert (back.data_ptr(), back.dtype, back.shape) == (tensor.data_ptr(), dtype, tensor.shape)


def test_a_lazily_negated_or_conjugated_tensor_arrives_with_its_values():
    lazy = torch.tensor([1 + 2j]).conj()
    for tensor in (lazy, lazy.imag):
        message = hivekad.encode_tensor(tensor)
        assert torch.from_dlpack(hivekad.decode_tensor(message)).tolist() == tensor.tolist()
        assert torch.from_dlpack(hivekad.Tensor(tensor)).tolist() == tensor.tolist()


def test_torch_tensors_cross_to_a_stock_peer_and_between_ours(run, stock_p2p):
    weight = torch.randn(4, 3, generator=torch.Generator().manual_seed(1)).requires_grad_()

    def transpose(caller, message):
        return hivekad.encode_tensor(torch.from_dlpack(hivekad.decode_tensor(message)).T)

    with hivekad.DHT() as first, hivekad.DHT(first.get_visible_maddrs()) as second:
        server = hivekad.Endpoint(first)
        server.add_unary_handler("transpose", transpose)
        server.add_stream_handler("echo", lambda _, it: it.send_tensors(it.receive_tensors()))

        stock = stock_p2p(initial_peers=[Multiaddr(first.get_visible_maddrs()[0])])
        peer, request = PeerID(first.peer_id.to_bytes()), serialize_torch_tensor(weight.detach())
        reply = run(stock.call_protobuf_handler(peer, "transpose", request, runtime_pb2.Tensor))
        assert torch.equal(deserialize_torch_tensor(reply), weight.T)

        with hivekad.Endpoint(second).open_stream(first.peer_id, "echo") as stream:
            stream.send_tensors([weight, weight.bfloat16()])
            plain, halved = stream.receive_tensors()
        assert plain.requires_grad and torch.equal(torch.from_dlpack(plain), weight)
        assert torch.equal(torch.from_dlpack(halved), weight.bfloat16())


def test_a_state_dict_arrives_ready_to_load():
    def network(seed):
        torch.manual_seed(seed)
        layers = [torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 4)]
        layers[2].weight = layers[0].weight
        return torch.nn.Sequential(*layers).bfloat16()

    trained, fresh = network(1), network(2)
    with hivekad.DHT() as first, hivekad.DHT(first.get_visible_maddrs()) as second:
        served = hivekad.ServedModel(first, trained)
        fresh.load_state_dict(hivekad.fetch_model(second, served.info.digest).state_dict())
    assert all(map(torch.equal, fresh.state_dict().values(), trained.state_dict().values()))
