"""Reads of one subkey, and of a page of subkeys."""

import hivekad
import pytest


def test_one_subkey_gives_its_own_value_and_expiration(pair):
    writer, reader = pair
    later = hivekad.get_dht_time() + 600
    assert all(writer.store_many("k k plain".split(), [1, None, 3], later, ["a", 0, None]))
    assert reader.get("k", subkey="a") == (1, later)
    assert reader.get("k", subkey=0, return_future=True).result() == (None, later)
    assert reader.get_many(["plain", "k", "missing"], subkey="a") == [None, (1, later), None]
    assert writer.remove("k", subkey="a")
    assert reader.outcomes.get("k", subkey="a").error.code == "not_found"


def test_a_signed_subkey_names_its_owner(start):
    key = hivekad.SigningKey()
    writer = start(signing_keys=[key])
    assert writer.store("k", "mine", subkey=key.owner_tag(), ttl=600)
    outcome = start(writer).outcomes.get("k", subkey=key.owner_tag())
    assert (outcome.found.value, outcome.owners) == ("mine", {key.owner_tag(): key.fingerprint})


def test_pages_add_up_to_the_dictionary(pair):
    writer, reader = pair
    subkeys = [*range(-5, 5), "text", b"bytes", (1, "x"), 0.5]
    assert all(writer.store_many(["k"] * len(subkeys), subkeys, subkeys=subkeys, ttl=600))
    pages, last = [], None
    while page := reader.get("k", limit=4, after=last):
        pages.append(page.value)
        last = next(reversed(page.value))
    assert [len(page) for page in pages] == [4, 4, 4, 2]
    assert [item for page in pages for item in page.items()] == list(reader.get("k").value.items())


@pytest.mark.parametrize("part", [{"limit": 0}, {"subkey": "a", "after": "b"}, {"subkey": [1]}])
def test_bad_options_are_refused(start, part):
    with pytest.raises(hivekad.InvalidArgumentError):
        start().get("k", **part)
