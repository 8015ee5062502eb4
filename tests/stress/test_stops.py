"""Daemons that are asked to stop while they hold the only copies of records."""

import signal
import time

from daemons import PATIENCE, wait_until
from delay_line import DelayLine
from programs import wait_for_swarm
from rig import VALUE_BYTES, StressTest


class Shrinking(StressTest):
    def stop_eight_of_ten(self, in_turn):
        line = DelayLine(10, round_trip=0.1, mtu=60_000)
        self.addCleanup(line.close)
        nodes = []
        for machine, address in zip(line.machines, line.addresses, strict=True):
            with machine:
                seed = ["--peer", nodes[0].address] if nodes else []
                nodes.append(self.daemon(*seed, listen=f"{address}:0"))
        wait_until(lambda: all("in a swarm" in node.log for node in nodes), "all have joined")
        with line.machines[0]:
            # Five copies of each make 10,000 for a node.
            keys = self.finish(
                self.start("load", "write", nodes[0], "k", 20_000, VALUE_BYTES, 5000)
            )
            start = time.monotonic()
            for node in nodes[2:]:
                node.process.terminate()
                if in_turn:
                    node.process.wait(PATIENCE)
            self.assertEqual([node.process.wait(PATIENCE) for node in nodes[2:]], [0] * 8)
            self.report(f"all had left after {time.monotonic() - start:.1f} s")
            self.assertEqual(self.missing(nodes[0], keys), [])

    def test_together(self):
        self.stop_eight_of_ten(in_turn=False)

    def test_in_turn(self):
        self.stop_eight_of_ten(in_turn=True)


class CutShort(StressTest):
    def leaver(self, *arguments):
        """It has 50 records, and its only peer has no room for them."""
        full = self.daemon("--max-bytes", "1")
        node = self.daemon("--peer", full.address, *arguments)
        wait_for_swarm([full, node])
        self.write(node, "k", 50)
        return node

    def test_by_the_timeout(self):
        node = self.leaver("--stop-timeout", "300ms")
        self.assertEqual(node.stop(), 4)
        self.assertIn("50 records", node.log.splitlines()[-1])

    def test_by_a_second_signal(self):
        node = self.leaver("--stop-timeout", "1h")
        node.process.terminate()
        wait_until(lambda: "stopping" in node.log, "it has begun")
        self.assertEqual(node.stop(signal.SIGINT), 4)
        self.assertIn("50 records", node.log.splitlines()[-1])
