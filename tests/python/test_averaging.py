import contextlib
import signal
import subprocess
import sys

import hivekad
import numpy as np
import pytest
from daemons import PATIENCE, ROOT, environment


class OnlyDLPack:
    """An array of a library that has no buffer protocol."""

    def __init__(self, array):
        self.shape, self.__dlpack__ = array.shape, array.__dlpack__


def test_arrays_lists_and_dicts_change_in_place(groups):
    ours = {"b": np.float16([[1, 2]]), "a": np.array(4.0), "c": np.float32([])}
    theirs = [np.array(8.0), np.float16([[5, 6]]), np.float32([])]
    other = groups[1].average(map(OnlyDLPack, theirs), weight=3, return_future=True)
    assert groups[0].average(ours) is None
    assert other.result(PATIENCE) is None
    assert [ours[name].tolist() for name in "abc"] == [7, [[4, 5]], []]
    assert [array.tolist() for array in theirs] == [7, [[4, 5]], []]


@pytest.mark.parametrize("compression", hivekad.Compression)
def test_a_compressed_mean_is_near_and_the_same_for_all(groups, compression):
    arrays = np.random.default_rng(0).uniform(-1, 1, (2, 300_000)).astype(np.float32)
    mean = arrays.mean(axis=0)
    other = groups[1].average(arrays[1], compression=compression, return_future=True)
    groups[0].average(arrays[0], compression=compression)
    other.result(PATIENCE)
    assert arrays[0].tobytes() == arrays[1].tobytes()
    assert np.abs(arrays[0] - mean).mean() < 0.005
    assert np.array_equal(arrays[0], mean) == (compression == hivekad.Compression.NONE)


def test_what_cannot_change_in_place_is_refused(groups):
    frozen = np.ones(4)
    frozen.flags.writeable = False
    strided = np.ones((2, 3)).T
    for array, text in (frozen, "read-only"), (strided, "not"), (OnlyDLPack(strided), "not"):
        with pytest.raises(hivekad.InvalidArgumentError, match=f"tensor 1 is {text}"):
            groups[0].average([np.ones(1), array])
        with pytest.raises(hivekad.InvalidArgumentError, match=f"says: .*tensor 1 is {text}"):
            groups[1].average([np.ones(1), np.ones(1)], timeout=PATIENCE)
    with pytest.raises(TypeError, match="weight"):
        groups[0].average(np.ones(1), weight="1")


def test_float16_does_not_clamp_a_large_mean(groups):
    arrays, half = np.full((2, 3), 1e6, np.float32), hivekad.Compression.FLOAT16
    other = groups[1].average(arrays[1], compression=half, return_future=True)
    groups[0].average(memoryview(arrays[0]), compression=half)
    other.result(PATIENCE)
    assert np.isinf(arrays).all()


def test_a_failed_round_says_why_and_changes_nothing(groups):
    ours, theirs = np.ones((2, 3)), np.zeros((3, 2))
    other = groups[1].average(theirs, return_future=True)
    for wait in (lambda: groups[0].average(ours)), other.result:
        with pytest.raises(hivekad.InvalidArgumentError, match=r"tensor 0 .* float64 \[3, 2\]"):
            wait()
    waiting = groups[0].average(ours, return_future=True)
    groups[1].close()
    with pytest.raises(hivekad.UnreachableError):
        waiting.result(PATIENCE)
    assert (ours == 1).all() and (theirs == 0).all()


def test_members_on_one_node_are_refused(start):
    dht = start()
    with hivekad.Group(dht, "g", 2) as first, hivekad.Group(dht, "g", 2) as second:
        second.join(return_future=True)
        first.join()
        with pytest.raises(hivekad.InvalidArgumentError, match="a node of its own"):
            first.average(np.ones(1))


# Runs the example as it is. Its print() paces it, so that the test does not race with it: two
# workers wait for a third, and the doomed one dies at its fifth step among three.
WORKER = """
import os, signal, sys
path, is_doomed = sys.argv.pop(1), sys.argv.pop(1) == "True"
steps = 0

def paced_print(*words):
    global steps
    print(*words, flush=True)
    if names["generation"].size < 3:
        names["group"].wait_for_end()
    elif is_doomed and (steps := steps + 1) == 5:
        os.kill(os.getpid(), signal.SIGKILL)

names = {"print": paced_print}
exec(open(path).read(), names)
"""


def test_the_example_trains_while_one_worker_dies_and_one_joins(start):
    seed = str(start().get_visible_maddrs()[0])
    with contextlib.ExitStack() as stack:

        def worker(is_doomed=False):
            example = ROOT / "docs/examples/diloco.py"
            command = [sys.executable, "-c", WORKER, example, str(is_doomed), seed]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment())
            )
            stack.callback(process.kill)
            return process

        first, second, doomed = worker(), worker(), worker(is_doomed=True)
        assert doomed.wait(PATIENCE) == -signal.SIGKILL
        assert any("of 3 workers" in line for line in first.stdout)
        assert any("of 2 workers" in line for line in first.stdout)
        newcomer = worker()
        outputs = [it.stdout.read().splitlines() for it in (first, second, newcomer)]
        assert [it.wait(PATIENCE) for it in (first, second, newcomer)] == [0, 0, 0]
    assert int(outputs[2][0].split()[1]) > 5
    assert outputs[0][-20:] == outputs[1][-20:] == outputs[2][-20:]
    assert outputs[0][-1].startswith("step 40 of 3 workers")
    assert float(outputs[0][-1].split()[-1]) < 1e-3
