import asyncio
import queue
import subprocess
import sys
import threading

import hivekad
import pytest
from daemons import BIN, PATIENCE, ROOT, environment, wait_until


def test_a_watch_gives_changes_until_it_is_closed(pair):
    writer, reader = pair
    writer.store("key", 1, ttl=600, subkey="a")
    seen = []
    with reader.watch("key") as watch:
        for change in watch:
            seen.append(change[:3])
            if change.kind == "added":
                writer.store("key", 2, ttl=600, subkey="a")
            else:
                watch.close()
    assert seen == [("added", "a", 1), ("replaced", "a", 2)]


def test_a_watch_can_be_iterated_in_a_coroutine(pair):
    writer, reader = pair

    async def first_two():
        changes = aiter(reader.watch("key", min_subkeys=2))
        return {(await anext(changes)).subkey, (await anext(changes)).subkey}

    writer.store_many(["key", "key"], [0, 0], subkeys=[1, 2], ttl=600, return_future=True)
    assert asyncio.run(first_two()) == {1, 2}


def test_a_watch_loses_nothing_to_a_timeout_or_a_late_cancel(start):
    dht = start()
    watch = dht.watch("key")
    assert watch.next() == []
    with pytest.raises(hivekad.TimedOutError):
        watch.next(0.01)
    future = watch.next(return_future=True)
    with pytest.raises(hivekad.InvalidArgumentError, match="another call"):
        watch.next()
    dht.store("key", 1, ttl=600)
    wait_until(future.done, "the change has come")
    future.cancel()
    assert [change.value for change in watch.next(PATIENCE)] == [1]


def test_a_barrier_gives_all_values_and_names_the_missing(pair):
    first, second = (hivekad.Barrier(dht, "step", rank, 2) for rank, dht in enumerate(pair))
    with pytest.raises(hivekad.TimedOutError, match="missing: 1"):
        first.wait("a", 0.05)
    assert (first.round, first.missing) == (0, [1])
    assert first.wait("a", return_future=True).cancel()
    for step in range(2):
        waiting = first.wait("a", return_future=True)
        assert second.wait(step) == waiting.result() == ["a", step]
    assert first.round == second.round == 2
    with pytest.raises(hivekad.InvalidArgumentError, match="rank"):
        hivekad.Barrier(pair[0], "step", 2, 2)


def test_a_registry_brings_a_job_together(pair, tmp_path):
    job = hivekad.JobFile("job", 1, 1, seeds=pair[0].get_visible_maddrs(), fields={"side": [1]})
    with pytest.raises(hivekad.TimedOutError):
        hivekad.JobFile.read(tmp_path / "job.json", 0)
    job.write(tmp_path / "job.json")
    assert hivekad.JobFile.read(tmp_path / "job.json") == job
    dispatcher, worker = (hivekad.Registry(dht, job.name, 1, 1) for dht in pair)
    dispatcher.register_dispatcher(0, "host:1")
    with pytest.raises(hivekad.RefusedError, match="host:1"):
        worker.register_dispatcher(0, "host:2")
    assert worker.wait_for_dispatcher(0) == "host:1"
    worker.register_worker(0, 7)
    assert dispatcher.wait_for_workers(0) == [7]
    dispatcher.shut_down()
    worker.wait_for_shutdown()
    with pytest.raises(hivekad.ClosedError):
        worker.register_worker(0, 8)


def test_events_come_in_order_whatever_a_handler_raises(pair, caplog):
    sender, listener = (hivekad.Events(dht, "job") for dht in pair)
    heard, first = queue.Queue(), queue.Queue()
    listener.once("step", first.put)
    listener.once("step", lambda event: 1 / 0)
    handler = listener.on("step", heard.put)
    assert sender.wait_for_subscribers("step", 1) == 1
    assert [sender.emit("step", step) for step in range(20)] == [1] * 20
    sender.flush()
    events = [heard.get(timeout=PATIENCE) for _ in range(20)]
    assert events == [("step", step, pair[0].peer_id, 0) for step in range(20)]
    assert first.qsize() == 1 and "ZeroDivisionError" in caplog.text
    assert listener.off(handler) and not listener.off(handler)


def test_a_flood_of_events_keeps_each_senders_order_and_topics(pair):
    count = 20_000
    first, second = (hivekad.Events(dht) for dht in pair)
    heard = []
    for topic in "even", "odd":
        second.on(topic, heard.append)
        for sender in first, second:
            sender.wait_for_subscribers(topic, 1)
    sent = [("odd" if step % 2 else "even", {"step": step}) for step in range(count)]
    for topic, payload in sent:
        first.emit(topic, payload)
        second.emit(topic, payload)
    wait_until(lambda: len(heard) == 2 * count, "all events have come")
    assert all(type(event) is hivekad.Event and event.missed == 0 for event in heard)
    for dht in pair:
        assert [event[:2] for event in heard if event.sender == dht.peer_id] == sent


def test_a_handler_may_remove_itself_amid_events_that_came_together(pair):
    sender, listener = (hivekad.Events(dht) for dht in pair)
    heard, everything = [], []
    flushed = threading.Event()

    def take_some(event):
        assert flushed.wait(PATIENCE)
        heard.append(event.payload)
        if event.payload == 500:
            listener.off(handler)

    handler = listener.on("step", take_some)
    listener.on("step", everything.append)
    sender.wait_for_subscribers("step", 1)
    for step in range(1000):
        sender.emit("step", step)
    sender.flush()
    flushed.set()
    wait_until(lambda: len(everything) == 1000, "all events have come")
    assert heard == list(range(501))


def test_a_launch_says_what_it_lacks(monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(hivekad.InvalidArgumentError, match="RANK is not set"):
        hivekad.Launch.from_environment()


def test_the_example_runs_under_the_launcher_twice_in_one_swarm(start):
    swarm = ["--peer", start().get_visible_maddrs()[0]]
    job = [sys.executable, ROOT / "docs/examples/job.py"]
    for options in [[], swarm, swarm]:
        command = [BIN / "dhttool", "run", "-n", "2", *options, "--", *job]
        output = subprocess.check_output(command, text=True, timeout=PATIENCE, env=environment())
        for rank in range(2):
            assert f"rank {rank} met 2 peers, and has the mean [0.5, 0.5]" in output
