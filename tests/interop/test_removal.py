"""What stock peers see of our removals and replacements, and what they can do after them."""

import time

from daemons import wait_until
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.utils.crypto import RSAPrivateKey
from swarm_calls import NO_CACHE, address_of, dhttool, get, holders, store

YEAR = 365 * 86400


def test_a_stock_client_sees_them_and_uses_the_key_again(dhtnode, stock_dht):
    node = dhtnode().address
    stock = stock_dht(node, client_mode=True, **NO_CACHE)
    now = float(int(time.time()))
    # A stock writer would keep a copy of its own.
    store(node, "plain", "mistake", now + YEAR)
    for name in "ab":
        store(node, "team", name, now + YEAR, name)

    assert dhttool(node, "remove", "plain")["replicas"] == 1
    dhttool(node, "remove", "team", "--subkey", "a")
    dhttool(node, "store", "team", "short", "--subkey", "b", "--replace", "--expires", now + 600)
    assert stock.get("plain", latest=True) is None
    assert stock.get("team", latest=True).value == {"b": ("short", now + 600)}

    assert stock.store("plain", "again", now + 600)
    assert get(node, "plain") == stock.get("plain", latest=True) == ("again", now + 600)


def test_stock_holders_bring_no_removed_value_back(dhtnode, stock_dht):
    node = dhtnode().address
    stock = stock_dht(node, **NO_CACHE)
    wait_until(lambda: len(holders(node)) == 2, "they have met")
    for subkey in [None, "a"]:
        assert store(node, ("k", subkey), "mistake", time.time() + YEAR, subkey)["replicas"] == 2
        removed = dhttool(node, "remove", repr(("k", subkey)), "--key-as", "literal")
        assert removed["replicas"] == 2
        assert get(address_of(stock), ("k", subkey)) is None
        assert "mistake" not in repr(stock.get(("k", subkey), latest=True))


def test_a_stock_validator_takes_the_removal_of_a_signed_subkey(dhtnode, stock_dht, tmp_path):
    identity = tmp_path / "identity"
    node = dhtnode("--identity_path", identity).address
    validator = RSASignatureValidator(RSAPrivateKey())
    stock = stock_dht(node, record_validators=[validator], **NO_CACHE)
    wait_until(lambda: len(holders(node)) == 2, "they have met")
    assert stock.store("k", "theirs", time.time() + 600, subkey=validator.local_public_key)
    assert dhttool(node, "store", "k", "mistake", "--sign", identity)["replicas"] == 2
    assert dhttool(node, "remove", "k", "--sign", identity)["replicas"] == 2
    seen = {item.value for item in stock.get("k", latest=True).value.values()}
    assert seen - {None} == {"theirs"}
    assert [value for value, _ in get(node, "k")[0].values()] == ["theirs"]
