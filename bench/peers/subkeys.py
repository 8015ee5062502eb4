"""Parts of a dictionary of 100,000 subkeys on 8 nodes. Usage: subkeys.py DHTTOOL"""

import random
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack

import hivekad
from beside import Work, beside

NODES = 8
SUBKEYS = 100_000
PAGE = 100


def value_of(subkey: int) -> bytes:
    return str(subkey).encode().ljust(100)


def fill(dht: hivekad.DHT, key: str, count: int) -> None:
    values = map(value_of, range(count))
    assert all(dht.store_many([key] * count, values, subkeys=range(count), ttl=600))


def measure(dht: hivekad.DHT, tool: list[str]) -> None:
    def value(key: str, **part: int) -> object:
        found = dht.get(key, **part)  # type: ignore[call-overload]
        return found.value

    def has_items(items: object, first: int, count: int) -> bool:
        assert isinstance(items, dict) and len(items) == count
        return all(items[at].value == value_of(at) for at in range(first, first + count))

    def read_in_pages() -> bool:
        return all(
            has_items(value("large", limit=1000, **({"after": at - 1} if at else {})), at, 1000)
            for at in range(0, SUBKEYS, 1000)
        )

    def printed(*arguments: str) -> bytes:
        return subprocess.check_output([*tool, "--raw", *arguments])

    def anywhere(read: Callable[[int], bool]) -> Work:
        rng = random.Random(1)
        return lambda: read(rng.randrange(SUBKEYS - PAGE))

    def printed_item(at: int) -> bool:
        return printed("large", f"--subkey={at}", "--subkey-as=literal") == value_of(at)

    beside(
        "One subkey of 100,000",
        anywhere(lambda at: value("large", subkey=at) == value_of(at)),
        "a small read",
        lambda: value("small") == value_of(0),
    )
    beside(
        "A page of 100 of them",
        anywhere(lambda at: has_items(value("large", limit=PAGE, after=at), at + 1, PAGE)),
        "reading a key of 100",
        lambda: has_items(value("page"), 0, PAGE),
    )
    beside(
        "All of them, in pages of 1,000",
        read_in_pages,
        "reading them at once",
        lambda: has_items(value("large"), 0, SUBKEYS),
    )
    beside(
        "`dhttool get --subkey` of one of them",
        anywhere(printed_item),
        "a small `dhttool get`",
        lambda: printed("small") == value_of(0),
    )


def main(dhttool: str) -> None:
    with ExitStack() as stack:
        first = stack.enter_context(hivekad.DHT())
        seeds = first.get_visible_maddrs()[:1]
        for _ in range(NODES - 1):
            stack.enter_context(hivekad.DHT(seeds))
        client = stack.enter_context(hivekad.DHT(seeds, client_mode=True))
        assert client.store("small", value_of(0), ttl=600)
        fill(client, "page", PAGE)
        fill(client, "large", SUBKEYS)
        measure(client, [dhttool, "get", "--peer", *seeds])


if __name__ == "__main__":
    main(*sys.argv[1:])
