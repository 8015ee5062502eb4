"""Our side of a mixed swarm, through dhttool, with Python values in and out."""

import json

from programs import run

NO_CACHE = {"cache_locally": False, "cache_on_store": False, "cache_nearest": 0}
LITERALS = ["--key-as", "literal"]


def dhttool(peer, *arguments, stdin=b""):
    """The command's JSON document, whether it succeeded or not."""
    done = run("dhttool", "--json", "--peer", peer, *arguments, input=stdin)
    return json.loads(done.stdout, object_hook=untag)


def untag(item):
    if "$bytes" in item:
        return bytes.fromhex(item["$bytes"])
    if "$tuple" in item:
        return tuple(item["$tuple"])
    return dict(item["$map"]) if "$map" in item else item


def store(peer, key, value, expiration, subkey=None):
    options = [] if subkey is None else [f"--subkey={subkey!r}", "--subkey-as", "literal"]
    options += ["--value-as", "literal", "--expires", repr(expiration)]
    return dhttool(peer, "store", *LITERALS, *options, "--", repr(key), repr(value))


def get(peer, key):
    """As hivemind's get(latest=True) gives it, in plain tuples."""
    found = dhttool(peer, "get", *LITERALS, "--", repr(key))
    if "error" in found:
        assert found["error"]["code"] == "not_found", found
        return None
    if "items" not in found:
        return found["value"], found["expiration"]
    items = {item["subkey"]: (item["value"], item["expiration"]) for item in found["items"]}
    return items, found["expiration"]


def holders(peer, key="any"):
    """The state of each node near the key, by its peer id."""
    rows = dhttool(peer, "holders", *LITERALS, "--", repr(key)).get("holders", [])
    return {row["peer_id"]: row["state"] for row in rows}


def address_of(stock_peer):
    return str(stock_peer.get_visible_maddrs()[0])
