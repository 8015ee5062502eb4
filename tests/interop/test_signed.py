"""Signed records between stock peers with RSASignatureValidator and ours."""

import base64
import hashlib
import time

from cryptography.hazmat.primitives.serialization import load_der_private_key
from daemons import wait_until
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.p2p import P2P
from hivemind.proto import crypto_pb2
from hivemind.utils.crypto import RSAPrivateKey
from swarm_calls import NO_CACHE, address_of, dhttool, get, holders, store


def later(hours=1):
    return time.time() + 3600 * hours


def fingerprint(validator):
    blob = base64.b64decode(validator.local_public_key.split()[1].removesuffix(b"]"))
    return "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")


def validator_of(identity_path):
    key = RSAPrivateKey()
    der = crypto_pb2.PrivateKey.FromString(identity_path.read_bytes()).data
    key._private_key = load_der_private_key(der, password=None)
    return RSASignatureValidator(key)


class Forger(RSASignatureValidator):
    """Signs for somebody else's tag with its own key."""

    def __init__(self, tag):
        super().__init__(RSAPrivateKey())
        self._local_public_key = tag

    def validate(self, record):
        return True


def test_we_hold_and_read_what_stock_peers_sign(dhtnode, stock_dht):
    node = dhtnode()
    validator = RSASignatureValidator(RSAPrivateKey())
    tag = validator.local_public_key
    writer = stock_dht(node.address, client_mode=True, record_validators=[validator], **NO_CACHE)
    items = {tag: {"epoch": 3}, b"w3" + tag: (1, "x"), "text" + tag.decode(): None, (1, tag): b"]"}
    for subkey, value in items.items():
        assert writer.store("k", value, later(), subkey=subkey)
    # Here in whole seconds, which must be signed as the float that travels.
    assert writer.store("k", 1.0, float(int(later())), subkey=b"whole" + tag)
    items[b"whole" + tag] = 1.0

    found = dhttool(node.address, "get", "k")["items"]
    assert {item["subkey"]: item["value"] for item in found} == items
    assert {item["owner"] for item in found} == {fingerprint(validator)}
    assert {k: v.value for k, v in writer.get("k", latest=True).value.items()} == items


def test_stock_peers_hold_and_read_what_we_sign(stock_dht, tmp_path):
    identity = tmp_path / "stock.id"
    P2P.generate_identity(str(identity))
    owner = validator_of(identity)
    holder = stock_dht(record_validators=[RSASignatureValidator()], **NO_CACHE)
    for subkey in ([], ["--subkey", "w3"]):
        stored = dhttool(address_of(holder), "store", "k", "ready", "--sign", identity, *subkey)
        assert (stored["replicas"], stored["owner"]) == (1, fingerprint(owner))
    assert {k: v.value for k, v in holder.get("k", latest=True).value.items()} == {
        owner.local_public_key: "ready",
        b"w3" + owner.local_public_key: "ready",
    }


def test_strangers_neither_replace_nor_wipe_a_signed_subkey(dhtnode, stock_dht, tmp_path):
    identity = tmp_path / "ours.id"
    node = dhtnode("--identity_path", identity)
    tag = validator_of(identity).local_public_key
    stored = dhttool(node.address, "store", "k", "mine", "--sign", identity)

    for validators in ([], [Forger(tag)]):
        stranger = stock_dht(
            node.address, client_mode=True, record_validators=validators, **NO_CACHE
        )
        assert not stranger.store("k", "theirs", later(2), subkey=tag)
        assert stranger.store("k", "plain", later(3))
        assert get(node.address, "k")[0] == {tag: ("mine", stored["expiration"])}


def test_a_forgery_on_a_lax_holder_is_not_read(stock_dht):
    tag = RSASignatureValidator(RSAPrivateKey()).local_public_key
    holder = stock_dht(record_validators=[Forger(tag)], **NO_CACHE)
    expiration = later()
    assert holder.store("k", "forged", expiration, subkey=tag)
    assert holder.store("k", "honest", expiration, subkey=b"free")
    assert len(holder.get("k", latest=True).value) == 2
    assert get(address_of(holder), "k")[0] == {b"free": ("honest", expiration)}


def test_text_like_a_signature_is_data_where_nobody_owns_it(dhtnode, stock_dht):
    node = dhtnode()
    peer = stock_dht(node.address, **NO_CACHE)
    wait_until(lambda: len(holders(node.address)) == 2, "they have met")
    text, expiration = "a [signature:AAAA] b", later()
    assert peer.store("theirs", text, expiration)
    store(node.address, "ours", text, expiration)
    assert get(node.address, "theirs") == peer.get("ours", latest=True) == (text, expiration)
