"""Records mean the same to stock peers and to us."""

import json
import math
import random
import time
from functools import partial

import pytest
from daemons import wait_until
from hivemind.dht.routing import DHTID
from hivemind.dht.storage import DictionaryDHTValue
from hivemind.p2p import PeerID
from hivemind.utils import MSGPackSerializer, ValueWithExpiration
from programs import run
from swarm_calls import NO_CACHE, address_of, dhttool, get, holders, store

KEYS = ["text", b"bytes", 7, 7.0, ("run", 1), "é模型"]
SUBKEYS = ["a", b"a", "", 1, 1.0, True, 0, -2.5, 2**63, ("rank", 3), ("rank", b"3"), ()]
VALUES = [
    *[None, False, 0, -1, 2**64 - 1, 1.0, -0.0, 1e-7, "", "a\nb", "🐝", b"", b"\x00\xff'"],
    *[(), [], {}, (1, "x", (b"y",)), [1, [2.0, (3,)]], {"b": 1, "a": (2,), b"c": [None]}],
]


def spelled(found):
    """A result as text, in which 1 is not 1.0 or True."""
    if found is None:
        return None
    value, expiration = found
    if isinstance(value, dict) and any(is_item(item) for item in value.values()):
        return {subkey: repr(tuple(item)) for subkey, item in value.items()}, expiration
    return repr(value), expiration


def is_item(value):
    return isinstance(value, ValueWithExpiration) or (type(value) is tuple and len(value) == 2)


class Model:
    """What one key should read as."""

    def __init__(self):
        self.plain = None
        self.items = {}

    def floor(self):
        return self.plain[1] if self.plain else 0

    def store(self, subkey, value, expiration):
        rivals = self.items.values() if subkey is None else [self.items.get(subkey, (None, 0))]
        if expiration <= max([self.floor(), *(t for _, t in rivals)]):
            return False
        if subkey is None:
            self.plain, self.items = (value, expiration), {}
        else:
            self.items[subkey] = (value, expiration)
        return True

    def read(self):
        return (self.items, max(t for _, t in self.items.values())) if self.items else self.plain


@pytest.mark.parametrize("seed, ours, theirs", [(1, 2, 2), (2, 3, 0), (3, 0, 3)])
def test_a_random_history_reads_the_same_from_both_sides(dhtnode, stock_dht, seed, ours, theirs):
    door = dhtnode().address if ours else address_of(stock_dht(**NO_CACHE))
    for _ in range(ours - 1):
        dhtnode("--peer", door)
    for _ in range(theirs if ours else theirs - 1):
        stock_dht(door, **NO_CACHE)
    wait_until(lambda: len(holders(door)) == ours + theirs, "all holders have joined")
    stock = stock_dht(door, client_mode=True, **NO_CACHE)

    chance = random.Random(seed)
    start = time.time() + 3600
    models = [Model() for _ in KEYS]
    for step in range(150):
        key, model = chance.choice(list(zip(KEYS, models, strict=True)))
        subkey = chance.choice(SUBKEYS) if chance.random() < 0.75 else None
        value = chance.choice(VALUES)
        expiration = start + step + chance.uniform(-40, 0)
        if subkey in model.items and chance.random() < 0.3:
            expiration = math.nextafter(model.items[subkey][1], math.inf)
        if subkey is not None and model.items and expiration <= model.floor():
            continue  # Stock holders forget a floor; docs/hivemind.md lists the difference.

        accepted = model.store(subkey, value, expiration)
        if chance.random() < 0.5:
            assert ("error" not in store(door, key, value, expiration, subkey)) == accepted, step
        else:
            # Even a client keeps a copy of what it writes, and would read that back.
            stored = stock.store(key, value, expiration, subkey=subkey, exclude_self=True)
            assert stored == accepted, step
        assert spelled(get(door, key)) == spelled(model.read()), step
        assert spelled(stock.get(key, latest=True)) == spelled(model.read()), step


def test_a_stock_reader_gets_the_latest_entries_that_fit(dhtnode, stock_dht):
    node = dhtnode()
    start = time.time() + 3600
    for number in range(12):
        options = ["--subkey", number, "--value-as", "file", "--expires", start + number]
        assert dhttool(node.address, "store", "big", "-", *options, stdin=bytes(500_000))[
            "replicas"
        ]
    store(node.address, "small", 1, start)

    reader = stock_dht(node.address, client_mode=True, **NO_CACHE)
    assert set(reader.get("big", latest=True).value) == {str(number) for number in range(4, 12)}
    assert reader.get("small").value == 1, "the reader has not banned us"
    assert "answers cut so far: 1" in node.log
    assert len(get(node.address, "big")[0]) == 12


async def count_keys(_, node):
    return len(node.protocol.storage)


def test_a_hand_over_past_4_mib_reaches_a_stock_peer(dhtnode, stock_dht):
    node = dhtnode()
    for key in range(12):
        assert dhttool(node.address, "store", key, "-", "--value-as", "file", stdin=bytes(900_000))
    newcomer = stock_dht(node.address)
    wait_until(lambda: newcomer.run_coroutine(count_keys) == 12, "all is handed over")
    too_large = dhttool(node.address, "store", "k", "-", "--value-as", "file", stdin=bytes(5 << 20))
    assert too_large["replicas"] == 1
    assert "over a stock peer's limit" in too_large["refusals"][0]["detail"]


def test_equal_expirations_of_unlike_subkeys_do_not_get_us_banned(dhtnode, stock_dht):
    node = dhtnode()
    expiration = time.time() + 3600
    subkeys = ["a", b"a", 1, (1, "x"), (1, 2), "b"]
    for subkey in subkeys:
        store(node.address, "k", 0, expiration, subkey)
    found = stock_dht(node.address, client_mode=True).get("k", latest=True)
    assert set(found.value) == set(subkeys)
    assert all(
        expiration - 1e-5 < item.expiration_time <= expiration for item in found.value.values()
    )


async def leave_a_copy(holder, expiration, _, node):
    cached = DictionaryDHTValue()
    cached.store("b", MSGPackSerializer.dumps("cached"), expiration)
    peer, key = PeerID.from_base58(holder), DHTID.generate("k")
    return list(await node.protocol.call_store(peer, [key], [cached], expiration, in_cache=True))


def test_a_cached_copy_is_served_beside_the_stored_one_and_is_not_stored(
    dhtnode, stock_dht, tmp_path
):
    node = dhtnode("--data-dir", tmp_path)
    expiration = time.time() + 3600
    store(node.address, "k", "stored", expiration, "a")
    reader = stock_dht(node.address, client_mode=True, **NO_CACHE)
    assert reader.run_coroutine(partial(leave_a_copy, node.peer_id, expiration + 1)) == [True]
    assert set(reader.get("k", latest=True).value) == {"a", "b"}
    listed = json.loads(run("dhttool", "keys", "--json", "--data-dir", tmp_path).stdout)["records"]
    assert [record["subkey"] for record in listed] == ["a"]
