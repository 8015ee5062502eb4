"""Prints what an idle daemon costs, and how soon one is back after a restart."""

import signal
import statistics
import time
import unittest

from daemons import wait_until
from rig import StressTest, cpu_percent, descriptors, memory

SECONDS = 30


class Measure(StressTest):
    def idle(self, nodes):
        time.sleep(10)
        percent = cpu_percent(nodes, SECONDS)
        resident = statistics.mean(memory(node.process) for node in nodes)
        held = max(descriptors(node.process) for node in nodes)
        self.report(f"{percent:.4f}% of a core, {resident:.1f} MiB, {held} descriptors")

    def test_alone(self):
        self.idle([self.on_disk("alone")])

    def test_in_a_swarm_of_16(self):
        nodes = self.swarm(16)
        keys = self.write(nodes[0], "k", 3200)
        self.idle(nodes)

        node, times = nodes[5], []
        for _ in range(5):
            node.stop(signal.SIGKILL)
            start = time.monotonic()
            node = self.on_disk(5)
            wait_until(lambda node=node: "in a swarm" in node.log, "it is back", 0.001)
            times.append(time.monotonic() - start)
            self.assertEqual(self.missing(node, keys), [])
        self.report(f"back after {[round(seconds * 1000) for seconds in times]} ms")


if __name__ == "__main__":
    unittest.main()
