"""What stands for a plain value or for a key."""

import pickle
import subprocess

import hivekad
import numpy as np
import pytest
from daemons import BIN, PATIENCE
from hivekad import _native

SCALARS = [
    (np.True_, True),
    (np.int8(-3), -3),
    (np.uint64(2**64 - 1), 2**64 - 1),
    (np.float16(0.5), 0.5),
    (np.float32(1), 1.0),
    (np.str_("é"), "é"),
]


@pytest.mark.parametrize(("scalar", "plain"), SCALARS)
def test_a_numpy_scalar_is_its_plain_value(pair, scalar, plain):
    assert hivekad.key_id((scalar,)) == hivekad.key_id((plain,))
    assert pair[0].store(scalar, {"at": [scalar]}, ttl=60, subkey=scalar)
    [(subkey, (value, _))] = pair[1].get(plain).value.items()
    assert repr((subkey, value)) == repr((plain, {"at": [plain]}))


def test_a_numpy_scalar_may_be_as_deep_as_a_plain_one():
    scalar, plain = np.int8(1), 1
    for _ in range(128):
        scalar, plain = [scalar], [plain]
    assert _native.pack(scalar) == _native.pack(plain)


@pytest.mark.parametrize(
    "value", [np.complex64(1), np.longdouble(1), np.timedelta64(1, "ns"), np.ones(1)]
)
def test_what_would_lose_its_meaning_is_refused(value):
    with pytest.raises(TypeError, match=f"not {type(value).__name__}"):
        hivekad.key_id(value)


def test_a_peer_id_is_its_bytes(pair):
    peer = pair[0].peer_id
    assert pair[0].store(peer, [peer], ttl=60, subkey=peer)
    [stored] = pair[1].get(peer.to_bytes()).value[peer].value
    assert type(stored) is bytes and hivekad.PeerID(stored) == peer


def test_a_key_id_reaches_its_record_and_its_text_does_not(pair):
    text = subprocess.check_output([BIN / "dhttool", "id", "step"], text=True).strip()
    key_id = hivekad.KeyId(text)
    assert str(key_id) == f"{key_id}" == hivekad.key_id("step").hex() == text
    assert hivekad.key_id(key_id) == hivekad.KeyId(hivekad.key_id("step")) == key_id
    assert type(pickle.loads(pickle.dumps(key_id))) is hivekad.KeyId
    with pair[1].watch(key_id) as watch:
        assert pair[0].store_many([key_id], [1], ttl=60) == [True]
        assert watch.next(PATIENCE)[0].value == 1
    found = pair[1].get_many(["step", key_id, text, bytes(key_id)])
    assert [it and it.value for it in found] == [1, 1, None, None]
    assert pair[0].remove(key_id) and pair[1].get("step", latest=True) is None


@pytest.mark.parametrize("given", ["step", "ab" * 19, bytes(21)])
def test_a_key_id_has_twenty_bytes(given):
    with pytest.raises(hivekad.InvalidArgumentError, match="40 hex digits or 20 bytes"):
        hivekad.KeyId(given)


def test_a_models_hashes_may_be_hex(pair):
    with hivekad.ServedModel(pair[0], {"w": np.ones(2)}) as served:
        schema, digest = served.info.schema_hash.hex(), served.info.digest.hex()
        assert hivekad.fetch_model(pair[1], schema, digest=digest).model == served.info
        with pytest.raises(hivekad.InvalidArgumentError, match="64 hex digits"):
            hivekad.fetch_model(pair[1], schema, digest="latest")
