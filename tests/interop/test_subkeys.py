"""One subkey, or a page, from stock holders, which send the whole key whatever they are asked."""

import time

from daemons import wait_until
from hivemind.dht.crypto import RSASignatureValidator
from hivemind.utils.crypto import RSAPrivateKey
from swarm_calls import NO_CACHE, address_of, dhttool, holders


def read_in_pages(peer, key, limit):
    pages = [dhttool(peer, "get", key, "--limit", limit)]
    while "next" in pages[-1]:
        pages.append(dhttool(peer, "get", key, "--limit", limit, "--after", pages[-1]["next"]))
    return [[item["value"] for item in page["items"]] for page in pages]


def test_stock_holders_alone(stock_dht):
    validator = RSASignatureValidator(RSAPrivateKey())
    stock = stock_dht(record_validators=[validator], **NO_CACHE)
    later = time.time() + 600
    # Stock holders keep subkeys in the order of their arrival.
    for name in "gcaefbd":
        assert stock.store("k", name, later, subkey=name)
    assert stock.store("k", "signed", later + 1, subkey=validator.local_public_key)
    peer = address_of(stock)

    assert dhttool(peer, "get", "k", "--subkey", "f")["value"] == "f"
    assert dhttool(peer, "get", "k", "--subkey", "z")["error"]["code"] == "not_found"
    tag = validator.local_public_key.hex()
    item = dhttool(peer, "get", "k", "--subkey", tag, "--subkey-as", "hex")
    assert item["value"] == "signed" and item["owner"].startswith("SHA256:")
    assert read_in_pages(peer, "k", 3) == [list("abc"), list("def"), ["g", "signed"]]


def test_a_removal_on_our_holder_hides_the_stock_holders_none(dhtnode, stock_dht):
    node = dhtnode().address
    stock = stock_dht(node, **NO_CACHE)
    wait_until(lambda: len(holders(node)) == 2, "they have met")
    for name in "abcdefgh":
        assert stock.store("k", name, time.time() + 600, subkey=name)
    for name in "bcdeh":
        assert dhttool(node, "remove", "k", "--subkey", name)["replicas"] == 2

    assert dhttool(node, "get", "k", "--subkey", "h")["error"]["code"] == "not_found"
    assert read_in_pages(node, "k", 2) == [["a", "f"], ["g"]]
