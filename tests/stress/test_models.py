"""A model goes to many hosts over slow links. These count its bytes; the benchmark has times."""

import contextlib
import os
import random
import signal

from daemons import wait_until
from model_swarm import MIB, ModelSwarm, write_model
from rig import StressTest

MB = 1_000_000
BLOCK = 4096
# For the tests with one fetcher, whose model must be large beside the chunks that are in flight.
LARGE, FAST = 32 * MIB, 40e6


def moved(host):
    return host.up.bytes + host.down.bytes


class Models(StressTest):
    def start_swarm(self, *arguments):
        swarm = ModelSwarm(*arguments)
        self.addCleanup(swarm.close)
        return swarm

    def test_the_origin_sends_about_one_copy_to_eight_fetchers(self):
        swarm = self.start_swarm(8, 4 * MIB)
        swarm.serve()
        swarm.finish([swarm.fetch(host) for host in swarm.fetchers])
        swarm.check_outputs()
        copies = swarm.origin.up.bytes / swarm.size
        self.report(f"the origin sent {copies:.2f} copies")
        self.assertLess(copies, 1.5)

    def test_fetchers_finish_without_the_origin_once_all_chunks_are_out(self):
        swarm = self.start_swarm(8, 8 * MIB)
        origin = swarm.serve()
        fetches = [swarm.fetch(host) for host in swarm.fetchers]

        def finished():
            return sum(swarm.output(host).exists() for host in swarm.fetchers)

        model = swarm.model.read_bytes()
        unseen = set(range(0, len(model), BLOCK))

        def all_is_out():
            for draft in swarm.folder.glob("*/.*.hivekad/draft"):
                with contextlib.suppress(FileNotFoundError), draft.open("rb") as file:
                    for at in list(unseen):
                        if os.pread(file.fileno(), BLOCK, at) == model[at : at + BLOCK]:
                            unseen.remove(at)
            return not unseen or finished()

        wait_until(all_is_out, "each chunk has reached some fetcher")
        origin.kill()
        copies, left = swarm.origin.up.bytes / swarm.size, len(fetches) - finished()
        self.report(f"killed after {copies:.2f} copies, with {left} fetchers unfinished")
        self.assertGreater(left, 0)
        swarm.finish(fetches)
        swarm.check_outputs()

    def test_a_new_version_moves_little_more_than_the_layer_that_changed(self):
        swarm = self.start_swarm(1, LARGE, FAST)
        [host] = swarm.fetchers
        swarm.serve("--version", 1)
        swarm.finish([swarm.fetch(host)])
        swarm.check_outputs()

        name = max(swarm.tensors, key=lambda name: len(swarm.tensors[name]))
        layer = random.Random(2).randbytes(len(swarm.tensors[name]))
        path = swarm.folder / "second" / swarm.model.name
        path.parent.mkdir()
        swarm.model = write_model(path, swarm.tensors | {name: layer}, note="shifts all " * 100)
        swarm.serve("--version", 2)
        before = moved(host)
        [(result, _)] = swarm.finish([swarm.fetch(host)])
        cost = moved(host) - before
        self.report(f"a layer of {len(layer) / MB:.2f} MB moved {cost / MB:.2f} MB")
        self.assertLess(cost, 1.2 * len(layer) + 2 * MB)
        self.assertGreaterEqual(result["reused"], swarm.size - cost)
        swarm.check_outputs()

    def test_a_fetch_that_was_killed_resumes(self):
        swarm = self.start_swarm(1, LARGE, FAST)
        [host] = swarm.fetchers
        swarm.serve()
        first = swarm.fetch(host)
        wait_until(lambda: host.down.bytes > swarm.size / 2, "half has arrived")
        first.kill()
        self.assertEqual(first.wait(), -signal.SIGKILL)
        self.assertFalse(swarm.output(host).exists())
        [(result, _)] = swarm.finish([swarm.fetch(host)])
        swarm.check_outputs()
        copies = moved(host) / swarm.size
        self.report(f"both runs moved {copies:.2f} copies")
        self.assertLess(copies, 1.2)
        self.assertGreater(result["reused"], 0)

    def test_a_busy_holder_is_not_taken_for_stalled(self):
        # The 48 copies take over 40 s, which is longer than the stall timeout.
        swarm = self.start_swarm(48, MIB, 10e6)
        swarm.serve()
        results = swarm.finish([swarm.fetch(host, "--no-share") for host in swarm.fetchers])
        swarm.check_outputs()
        # A fetch reports a dropped holder on its standard error.
        self.assertEqual([errors for _, errors in results if errors], [])
        holders = {peer for result, _ in results for peer in result["holders"]}
        self.assertEqual(holders, {swarm.offer["peer_id"]})
