"""Our transport against the libp2p daemon of stock hivemind."""

import asyncio
import json
import random

import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hivemind.p2p import PeerID
from hivemind.p2p.p2p_daemon_bindings.utils import ControlFailure

SIZE = 6 * 2**20


class Ours:
    """The libp2p_peer program."""

    def __init__(self, process, run):
        self.process, self.run = process, run
        self.address = process.stdout.readline().strip()
        self.place, self.id = self.address.split("/p2p/")

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        # The stock handlers run on this thread's event loop meanwhile.
        return json.loads(self.run(asyncio.to_thread(self.process.stdout.readline)))


@pytest.fixture
def start_ours(spawn, run, tmp_path):
    def start(key_type="ed25519", key_file=tmp_path / "our.key"):
        return Ours(spawn("libp2p_peer", key_file, key_type), run)

    return start


@pytest.fixture
def start_stock(stock_p2p, run, tmp_path):
    async def echo(_info, reader, writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
        writer.close()

    def start(key_type="ed25519", **options):
        if key_type == "rsa":
            options |= {"identity_path": tmp_path / "stock.key", "check_if_identity_free": False}
        stock = stock_p2p(**options)
        run(stock.add_binary_stream_handler("echo", echo))
        stock.address = str(run(stock.get_visible_maddrs())[0])
        return stock

    return start


async def echo_through(stock, peer, data):
    _, reader, writer = await stock.call_binary_stream_handler(PeerID.from_base58(peer), "echo")
    writer.write(data)
    echoed = await reader.readexactly(len(data))
    writer.close()
    return echoed


def key_file(key_type):
    """In libp2p's format, with a key that neither side has made."""
    if key_type == "secp256k1":
        return bytes([8, 2, 18, 32]) + random.Random(1).randbytes(32)
    der = ec.derive_private_key(2**200 + 1, ec.SECP256R1()).private_bytes(
        Encoding.DER, PrivateFormat.TraditionalOpenSSL, NoEncryption()
    )
    return bytes([8, 3, 18, len(der)]) + der


@pytest.mark.parametrize("key_type", ["secp256k1", "ecdsa"])
def test_elliptic_identities_work_on_either_side(start_ours, start_stock, tmp_path, key_type):
    path = tmp_path / "elliptic.key"
    path.write_bytes(key_file(key_type))
    theirs = start_stock(identity_path=path, check_if_identity_free=False)
    assert start_ours().ask("identify", theirs.address)["id"] == str(theirs.peer_id)
    ours = start_ours(key_file=path)
    assert ours.id == str(theirs.peer_id)
    other = start_stock(initial_peers=[ours.address])
    assert ours.ask("identify", f"/p2p/{other.peer_id}")["id"] == str(other.peer_id)


@pytest.mark.parametrize("key_type", ["ed25519", "rsa"])
@pytest.mark.parametrize("dialler", ["ours", "stock"])
def test_identify_ping_and_echo_both_ways(start_ours, start_stock, run, key_type, dialler):
    ours = start_ours(key_type)
    stock = start_stock(key_type, initial_peers=[ours.address] if dialler == "stock" else None)
    place, stock_id = stock.address.split("/p2p/")
    assert ours.id.startswith("Qm" if key_type == "rsa" else "12D3Koo")
    assert stock_id[:2] == ours.id[:2]

    # With no address to dial, this can only succeed over the connection that the stock peer made.
    identity = ours.ask("identify", place if dialler == "ours" else f"/p2p/{stock_id}")
    assert identity["id"] == stock_id
    assert place in identity["addresses"]
    assert "/ipfs/ping/1.0.0" in identity["protocols"]
    assert identity["agent"]
    assert identity["observed"].startswith("/ip4/127.0.0.1/tcp/")

    assert ours.ask("ping", stock_id)["seconds"] > 0
    assert ours.ask("echo", stock_id, SIZE) == {"bytes": SIZE, "same": True}
    data = random.Random(1).randbytes(SIZE)
    assert run(echo_through(stock, ours.id, data)) == data


def test_a_stock_peer_dials_back_the_address_from_our_identify(start_ours, start_stock, run):
    ours, stock = start_ours(), start_stock()
    ours.ask("identify", stock.address)
    assert run(echo_through(stock, ours.id, b"first")) == b"first"
    run(stock._client.disconnect(PeerID.from_base58(ours.id)))
    assert run(echo_through(stock, ours.id, b"second")) == b"second"


def test_an_unknown_protocol_is_refused_both_ways(start_ours, stock_p2p, run):
    ours = start_ours()
    stock = stock_p2p(initial_peers=[ours.address])
    assert ours.ask("echo", stock.peer_id, 10)["error"] == "unsupported"
    with pytest.raises(ControlFailure, match="not supported"):
        run(stock.call_binary_stream_handler(PeerID.from_base58(ours.id), "absent"))
    assert run(echo_through(stock, ours.id, b"still there")) == b"still there"


def test_rsa_key_files_give_the_same_id_on_both_sides(start_ours, stock_p2p, tmp_path):
    ours = start_ours("rsa")
    assert str(PeerID.from_identity((tmp_path / "our.key").read_bytes())) == ours.id
    assert str(stock_p2p(identity_path=tmp_path / "our.key").peer_id) == ours.id

    stock = stock_p2p(identity_path=tmp_path / "stock.key")
    assert start_ours("ed25519", tmp_path / "stock.key").id == str(stock.peer_id)
