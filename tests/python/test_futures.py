import asyncio
import concurrent.futures
import queue
import threading

import hivekad
import pytest
from daemons import PATIENCE


@pytest.fixture
def quiet(start):
    """A node, and a watch of it that waits until the key "key" is stored."""
    dht = start()
    watch = dht.watch("key")
    assert watch.next() == []
    return dht, watch


def test_many_calls_are_in_flight_at_once(pair):
    writer, reader = pair
    stores = [writer.store(key, -key, ttl=600, return_future=True) for key in range(200)]
    assert all(future.result() for future in stores)
    reads = [reader.get(key, return_future=True) for key in range(200)]
    done = concurrent.futures.as_completed(reads, PATIENCE)
    assert sorted(-future.result().value for future in done) == list(range(200))


def test_they_can_be_awaited(pair):
    writer, reader = pair

    async def main():
        stores = [writer.store(key, key, ttl=600, return_future=True) for key in range(50)]
        assert all(await asyncio.gather(*stores))
        assert (await reader.get(7, return_future=True)).value == 7
        assert (await asyncio.wrap_future(reader.get(8, return_future=True))).value == 8
        with pytest.raises(hivekad.InvalidArgumentError):
            await writer.store("key", 1, ttl=-1, return_future=True)

    asyncio.run(main())


def test_a_wait_that_times_out_leaves_the_call_running(quiet):
    dht, watch = quiet
    future = watch.next(return_future=True)
    with pytest.raises(concurrent.futures.TimeoutError):
        future.result(0.01)
    assert future.running() and not future.done()
    dht.store("key", 1, ttl=600)
    assert future.result(PATIENCE)[0].value == 1
    assert future.exception() is None and not future.cancel()


def test_cancelling_wakes_every_kind_of_waiter(quiet):
    _, watch = quiet
    future = watch.next(return_future=True)
    called = queue.Queue()
    future.add_done_callback(called.put)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(future.result)
        assert future.cancel() and future.cancelled() and future.done()
        assert isinstance(waiter.exception(PATIENCE), concurrent.futures.CancelledError)
    assert concurrent.futures.wait([future], PATIENCE).done == {future}
    assert called.get(timeout=PATIENCE) is future


def test_cancelling_a_task_cancels_its_call(quiet):
    _, watch = quiet
    future = watch.next(return_future=True)

    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(future, 0.05)

    asyncio.run(main())
    assert future.cancelled()


def test_a_callback_may_block_on_the_node_or_raise(quiet, caplog):
    dht, watch = quiet
    future = watch.next(return_future=True)
    seen = queue.Queue()
    future.add_done_callback(lambda _: 1 / 0)
    future.add_done_callback(lambda _: seen.put((dht.get("key"), threading.current_thread().name)))
    dht.store("key", 1, ttl=600)
    found, thread = seen.get(timeout=PATIENCE)
    assert (found.value, thread) == (1, "hivekad") and "ZeroDivisionError" in caplog.text
    future.add_done_callback(seen.put)
    assert seen.get_nowait() is future


def test_a_shutdown_ends_calls_under_way(quiet):
    dht, watch = quiet
    future = watch.next(return_future=True)
    dht.shutdown()
    assert isinstance(future.exception(PATIENCE), hivekad.StoppedError)
    assert concurrent.futures.wait([future], PATIENCE).done == {future}
