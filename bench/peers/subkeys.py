"""Parts of a dictionary of 100,000 subkeys on 8 nodes. Usage: subkeys.py DHTTOOL"""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

import hivekad
from beside import report_beside

NODES = 8
SUBKEYS = 100_000
PAGE = 100


def value_of(subkey: int) -> bytes:
    return str(subkey).encode().ljust(100)


def fill(dht: hivekad.DHT, key: str, count: int) -> None:
    values = map(value_of, range(count))
    assert all(dht.store_many([key] * count, values, subkeys=range(count), ttl=600))


def report(
    titles: tuple[str, str], times: int, work: Callable[[int], bool], floor: Callable[[int], bool]
) -> None:
    """The two take turns. Each is given a random subkey, and says whether its result was right."""
    seconds: dict[str, list[float]] = {"seconds": [], "floor": []}
    for subkey in random.Random(1).choices(range(SUBKEYS - PAGE), k=times):
        for figure, run in ("seconds", work), ("floor", floor):
            start = time.perf_counter()
            assert run(subkey)
            seconds[figure].append(time.perf_counter() - start)
    ours, theirs = map(statistics.median, seconds.values())
    report_beside(titles[0], ours, titles[1], theirs)


def measure(dht: hivekad.DHT, tool: list[str]) -> None:
    def value(key: str, **part: int) -> object:
        found = dht.get(key, **part)  # type: ignore[call-overload]
        return found.value

    def has_items(items: object, first: int, count: int) -> bool:
        assert isinstance(items, dict) and len(items) == count
        return all(items[at].value == value_of(at) for at in range(first, first + count))

    def read_in_pages(_: int) -> bool:
        return all(
            has_items(value("large", limit=1000, **({"after": at - 1} if at else {})), at, 1000)
            for at in range(0, SUBKEYS, 1000)
        )

    def printed(*arguments: str) -> bytes:
        return subprocess.check_output([*tool, "--raw", *arguments])

    report(
        ("One subkey of 100,000", "a small read"),
        2000,
        lambda at: value("large", subkey=at) == value_of(at),
        lambda _: value("small") == value_of(0),
    )
    report(
        ("A page of 100 of them", "reading a key of 100"),
        300,
        lambda at: has_items(value("large", limit=PAGE, after=at), at + 1, PAGE),
        lambda _: has_items(value("page"), 0, PAGE),
    )
    report(
        ("All of them, in pages of 1,000", "reading them at once"),
        3,
        read_in_pages,
        lambda _: has_items(value("large"), 0, SUBKEYS),
    )
    report(
        ("`dhttool get --subkey` of one of them", "a small `dhttool get`"),
        15,
        lambda at: printed("large", f"--subkey={at}", "--subkey-as=literal") == value_of(at),
        lambda _: printed("small") == value_of(0),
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
