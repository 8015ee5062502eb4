"""Watches and barriers where the holders are stock peers, which cannot push."""

import contextlib

from feeds import Background
from hivemind.utils import get_dht_time


def test_a_watch_and_a_barrier_poll_stock_holders(stock_dht):
    seed = stock_dht()
    writer = stock_dht(*seed.get_visible_maddrs())
    peer = ("--peer", seed.get_visible_maddrs()[0])
    assert writer.store("k", 1, get_dht_time() + 600, subkey="a")
    with contextlib.closing(Background("watch", "k", *peer)) as watcher:
        assert watcher.await_lines(1) == ["added 'a': 1"]
        assert writer.store("k", (2, 3), get_dht_time() + 700, subkey="a")
        assert watcher.await_lines(2)[1] == "replaced 'a': (2, 3)"

    with contextlib.ExitStack() as stack:
        meet = ("barrier", "b", "--size", 3, *peer)
        ranks = [
            stack.enter_context(
                contextlib.closing(Background(*meet, "--rank", rank, "--value", rank))
            )
            for rank in range(3)
        ]
        assert [(rank.finish(), rank.lines) for rank in ranks] == [((0, ""), ["0", "1", "2"])] * 3
