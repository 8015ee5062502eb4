"""hivemind.DHT on our node."""

import asyncio
import dataclasses
import logging
import math
import multiprocessing
import os
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import hivekad
import hivemind
import pydantic.v1 as pydantic
import pytest
from daemons import PATIENCE, Daemon, wait_until
from hivemind.averaging.key_manager import GroupKeyManager
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.dht.node import DHTNode
from hivemind.dht.routing import DHTID
from hivemind.dht.schema import BytesWithPublicKey, SchemaValidator
from hivemind.dht.validation import RecordValidatorBase
from hivemind.p2p import P2PDaemonError, PeerID
from hivemind.proto.auth_pb2 import AccessToken
from hivemind.utils.auth import TokenAuthorizerBase
from hivemind.utils.crypto import RSAPrivateKey
from hivemind.utils.mpfuture import MPFuture
from hivemind.utils.multiaddr import Multiaddr
from hivemind.utils.tensor_descr import BatchTensorDescriptor
from hivemind.utils.timed_storage import ValueWithExpiration

LATER = time.time() + 3600


async def inside(function, _, node):
    result = function(node)
    return await result if asyncio.iscoroutine(result) else result


def ask(dht, function, *arguments):
    return dht.run_coroutine(partial(inside, partial(function, *arguments)))


def class_of(node):
    return f"{type(node).__module__}.{type(node).__name__}"


def test_results_have_hiveminds_types(start_dht):
    alice = start_dht()
    bob = start_dht(alice)
    assert ask(bob, class_of) == "hivekad.hivemind._node.Node"
    value = {"shape": BatchTensorDescriptor(3, 4), "pair": (1, [2.0, None])}
    assert alice.store("plain", value, LATER) is True
    assert alice.store("plain", "older", LATER - 1) is False
    assert alice.store(("a", 1), 1, LATER, subkey=("x", 2), beam_size=40)
    assert bob.store(("a", 1), 2, LATER + 1, subkey=b"y", return_future=True).result(PATIENCE)

    found = bob.get("plain", latest=True)
    assert type(found) is ValueWithExpiration and tuple(found) == (value, LATER)
    items, expiration = bob.get(("a", 1), latest=True, beam_size=40)
    assert {subkey: tuple(item) for subkey, item in items.items()} == {
        ("x", 2): (1, LATER),
        b"y": (2, LATER + 1),
    }
    assert expiration == LATER + 1 and type(items[b"y"]) is ValueWithExpiration
    assert bob.get("missing") is None
    assert type(bob.peer_id) is PeerID and type(bob.get_visible_maddrs()[0]) is Multiaddr


def test_a_value_may_never_expire(start_dht):
    dht = start_dht()
    assert dht.store("key", 1, math.inf)
    assert not dht.store("key", 2, LATER)
    assert tuple(dht.get("key")) == (1, math.inf)


def test_a_failed_read_is_none_and_a_failed_store_false(start_dht):
    with Daemon() as seed:
        dht = start_dht(initial_peers=[seed.address], client_mode=True)
        assert dht.client_mode and dht.store("key", 1, LATER)
    assert dht.get("key", latest=True) is None
    assert dht.store("other", 1, LATER) is False


def test_a_value_that_hivemind_cannot_decode_hides_no_other(start_dht):
    dht = start_dht()
    with hivekad.DHT(dht.get_visible_maddrs()) as other:
        assert other.store("key", {1: "a map with a number as its key"}, LATER, subkey="odd")
        assert other.store("key", 2, LATER, subkey="good")
        assert list(dht.get("key", latest=True).value) == ["good"]


async def use_batches(node):
    stored = await node.store_many(["a", "b"], [1, 2], LATER, subkeys=[None, "s"], num_workers=2)
    found = await node.get_many(["a", "c"], LATER, num_workers=2)
    futures = await node.get_many(["a"], return_futures=True)
    return stored, found, await futures["a"]


async def look_around(peer_id, node):
    [nearest] = (await node.find_nearest_nodes([node.node_id])).values()
    table = node.protocol.routing_table
    pinged = await node.protocol.call_ping(peer_id)
    return set(nearest.values()), table.peer_id_to_uid, pinged, len(node.protocol.storage)


def test_coroutines_get_hiveminds_node(start_dht):
    alice = start_dht()
    bob = start_dht(alice)
    stored, found, awaited = ask(bob, use_batches)
    assert stored == {"a": True, ("b", "s"): True}
    assert found == {"a": awaited, "c": None} and tuple(awaited) == (1, LATER)

    nearest, table, pinged, keys = ask(bob, look_around, alice.peer_id)
    assert nearest == {alice.peer_id, bob.peer_id}
    assert type(pinged) is DHTID and table == {alice.peer_id: pinged}
    assert keys == 2


class Progress(pydantic.BaseModel):
    steps: dict[BytesWithPublicKey, pydantic.StrictInt]


@pytest.mark.parametrize("is_added_later", [False, True])
def test_signatures_and_schemas(start_dht, is_added_later):
    def start(*seeds):
        signer = RSASignatureValidator(RSAPrivateKey())
        validators = [SchemaValidator(Progress, prefix="run"), signer]
        dht = start_dht(*seeds, record_validators=[] if is_added_later else validators)
        if is_added_later:
            dht.add_validators(validators)
        return dht, signer.local_public_key

    alice, alices_tag = start()
    bob, _ = start(alice)
    assert alice.store("run_steps", 7, LATER, subkey=alices_tag)
    assert not alice.store("run_steps", 8.0, LATER + 1, subkey=alices_tag)
    assert not bob.store("run_steps", 9, LATER + 1, subkey=alices_tag)
    assert bob.store("a key of no schema", 8.0, LATER)

    # It has no validators, so the others have to refuse this as holders and as readers.
    careless = start_dht(alice)
    careless.store("run_steps", 9, LATER, subkey=b"unsigned")
    assert careless.get("run_steps", latest=True).value[alices_tag].value == 7
    assert {k: v.value for k, v in bob.get("run_steps", latest=True).value.items()} == {
        alices_tag: 7
    }


class Stamp(RecordValidatorBase):
    def sign_value(self, record):
        return b"\xc1" + record.value  # This byte starts no msgpack.

    def validate(self, record):
        return record.value.startswith(b"\xc1")

    def strip_value(self, record):
        return record.value[1:]


def test_a_programs_own_validator_signs_checks_and_strips(start_dht):
    alice = start_dht(record_validators=[Stamp()])
    bob = start_dht(alice, record_validators=[Stamp()])
    assert alice.store("key", [1], LATER)
    assert bob.get("key", latest=True).value == [1]
    assert not start_dht(alice, client_mode=True).store("key", [2], LATER + 1)


def store_large_values(dht, writer):
    def store(number):
        return dht.store((writer, number), bytes([number]) * (20_000 + 10_000 * number), LATER)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(store, range(25)))


def test_threads_and_forks_send_large_requests_at_once(start_dht):
    dht = start_dht()
    context = multiprocessing.get_context("fork")
    forks = [context.Process(target=store_large_values, args=[dht, it]) for it in range(3)]
    for fork in forks:
        fork.start()
    store_large_values(dht, 3)
    for fork in forks:
        fork.join(PATIENCE)
        assert fork.exitcode == 0
    assert dht.get((1, 24)).value == bytes([24]) * 260_000


def socket_of(node):
    return str(node.p2p.daemon_listen_maddr).removeprefix("/unix")


@pytest.mark.parametrize("end", ["shutdown", "terminate"])
def test_the_socket_is_private_and_is_removed(start_dht, end):
    dht = start_dht()
    path = ask(dht, socket_of)
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    getattr(dht, end)()
    dht.join(PATIENCE)
    assert not dht.is_alive() and not os.path.exists(path)


def terminate_while_answering(_):
    with MPFuture._update_lock:
        signal.raise_signal(signal.SIGTERM)


def test_a_process_that_is_terminated_while_it_answers_blocks_no_other(start_dht):
    dht, other = start_dht(), start_dht()
    dht.run_coroutine(partial(inside, terminate_while_answering), return_future=True)
    dht.join(PATIENCE)
    assert dht.exitcode == -signal.SIGTERM
    assert other.get("missing", return_future=True).result(PATIENCE) is None


def test_an_identity_file_is_one_that_stock_hivemind_reads(start_dht, tmp_path):
    seed, path = start_dht(), tmp_path / "peer.id"
    dht = start_dht(seed, identity_path=str(path))
    assert PeerID.from_identity(path.read_bytes()) == dht.peer_id
    with pytest.raises(P2PDaemonError, match="in use by another node"):
        start_dht(seed, identity_path=str(path))


def test_options_are_honoured_named_or_refused(start_dht, caplog):
    with pytest.raises(P2PDaemonError, match="IPFS"):
        start_dht(use_ipfs=True)
    with pytest.raises(TypeError, match="host_madrs"):
        start_dht(host_madrs=[])

    async def start_and_stop(**options):
        node = await DHTNode.create(**options)
        addresses = await node.get_visible_maddrs()
        await node.shutdown()
        return class_of(node), addresses

    logging.getLogger("hivemind").addHandler(caplog.handler)
    listen = ["/ip4/127.0.0.2/tcp/0", "/ip4/127.0.0.2/udp/0/quic"]
    _, [address] = asyncio.run(
        start_and_stop(host_maddrs=listen, bucket_size=7, nat_port_map=False, use_ipfs=False)
    )
    assert str(address).startswith("/ip4/127.0.0.2/tcp/")
    assert len(caplog.messages) == 2 and "bucket_size=7" in caplog.text and "quic" in caplog.text
    kind, _ = asyncio.run(start_and_stop(node_id=DHTID.generate()))
    assert kind == "hivemind.dht.node.DHTNode" and "node_id" in caplog.messages[-1]
    logging.getLogger("hivemind").removeHandler(caplog.handler)


class Tokens(TokenAuthorizerBase):
    """Admits the peers whose tokens have the same word as its own."""

    def __init__(self, word):
        super().__init__(RSAPrivateKey())
        self.word = word

    async def get_token(self):
        return AccessToken(username=self.word, public_key=self.local_public_key.to_bytes())

    def is_token_valid(self, token):
        return token.username == self.word

    def does_token_need_refreshing(self, token):
        return False


def test_a_swarm_with_access_tokens_keeps_hiveminds_node_and_has_no_go_daemon(start_dht):
    alice = start_dht(authorizer=Tokens("member"))
    bob = start_dht(alice, authorizer=Tokens("member"), client_mode=True)
    assert ask(bob, class_of) == "hivemind.dht.node.DHTNode"
    assert bob.store("key", 1, LATER) and alice.get("key").value == 1
    assert "python" in os.path.basename(ask(bob, program_of_daemon))
    with pytest.raises(RuntimeError, match="none of the initial_peers responded"):
        start_dht(alice, authorizer=Tokens("stranger"), wait_timeout=1)


def program_of_daemon(node):
    return os.readlink(f"/proc/{node.p2p._child.pid}/exe")


def test_matchmaking_pauses_between_its_reads(start_dht, monkeypatch):
    manager = GroupKeyManager(start_dht(), "prefix", "", None)
    pauses = []
    # With the clock stopped, each read follows the last at once.
    clock = dataclasses.make_dataclass("Clock", ["monotonic"])(lambda: 1.0)
    monkeypatch.setattr(hivekad.hivemind._matchmaking, "time", clock)

    async def note(seconds):
        pauses.append(seconds)

    async def read_in_a_loop():
        monkeypatch.setattr(asyncio, "sleep", note)
        for _ in range(9):
            assert await manager.get_averagers(manager.current_key, only_active=True) == []

    asyncio.run(read_in_a_loop())
    assert pauses == [0.005, 0.01, 0.02, 0.04, 0.08, 0.1, 0.1, 0.1]


def test_a_stock_peer_shares_signed_records_with_us(start_dht, start_python):
    signer = RSASignatureValidator(RSAPrivateKey())
    dht = start_dht(record_validators=[signer])
    assert dht.store("key", "ours", LATER, subkey=signer.local_public_key)
    program = f"""if True:
        import hivemind
        from hivemind.dht.crypto import RSASignatureValidator
        signer = RSASignatureValidator()
        dht = hivemind.DHT(["{dht.get_visible_maddrs()[0]}"], start=True, nat_port_map=False,
                           record_validators=[signer], startup_timeout={PATIENCE})
        dht.store("key", "stock", {LATER}, subkey=signer.local_public_key)
        print(sorted(item.value for item in dht.get("key", latest=True).value.values()))
    """
    assert start_python("-c", program).stdout.readline() == "['ours', 'stock']\n"
    found = wait_until(lambda: dht.get("key", latest=True), "the key is read")
    assert sorted(item.value for item in found.value.values()) == ["ours", "stock"]


def test_our_own_dht_points_to_install():
    import torch

    with hivekad.DHT() as dht:
        with pytest.raises(AttributeError, match=r"hivekad\.hivemind\.install\(\)"):
            hivemind.DecentralizedAverager([torch.ones(1)], dht, start=True, prefix="test")
        with pytest.raises(TypeError, match=r"hivekad\.hivemind\.install\(\)"):
            hivemind.optim.progress_tracker.ProgressTracker(dht, "test", 1, start=True)
