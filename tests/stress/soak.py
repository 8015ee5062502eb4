"""Daemons on RocksDB under steady load and churn, for HIVEKAD_SOAK_SECONDS (1200)."""

import os
import random
import signal
import statistics
import time
import unittest

from rig import StressTest, descriptors, memory

SECONDS = int(os.environ.get("HIVEKAD_SOAK_SECONDS", "1200"))
LASTING, PASSING = 4, 4
CHURN_SECONDS = 3
# Write buffers fill and empty, so the peaks of two spans are compared, after time to warm up.
SPANS = 4
MEMORY_SLACK_MIB, DESCRIPTOR_SLACK = 4, 3
# At this load the usual one takes hours to fill, which would look like a leak.
SMALL_CACHE = ("--cache-bytes", "1MiB")


class Soak(StressTest):
    def test_memory_and_descriptors_stay_flat(self):
        self.assertGreaterEqual(SECONDS, 60, "HIVEKAD_SOAK_SECONDS is too short to show a trend")
        choose = random.Random(1)
        lasting = self.swarm(LASTING, *SMALL_CACHE)
        passing = []
        load = self.start("load", "steady", lasting[0], SECONDS)
        spans = [[] for _ in range(SPANS)]
        start, started = time.monotonic(), 0
        while (elapsed := time.monotonic() - start) < SECONDS:
            if len(passing) == PASSING:
                leaving = passing.pop(choose.randrange(PASSING))
                leaving.stop(choose.choice([signal.SIGKILL, signal.SIGTERM]))
                leaving.close()
            started += 1
            passing.append(self.on_disk(f"p{started}", "--peer", choose.choice(lasting).address))
            time.sleep(CHURN_SECONDS)
            sample = [(memory(node.process), descriptors(node.process)) for node in lasting]
            spans[int(elapsed / SECONDS * SPANS)].append(sample)

        tried, failed = map(int, self.finish(load))
        print(f"{started} daemons came and went; {failed} of {tried} stores and reads failed")
        for index in range(LASTING):
            peaks = [max(sample[index][0] for sample in span) for span in spans]
            usual = [statistics.median(sample[index][1] for sample in span) for span in spans]
            print(f"peak MiB {[round(peak, 1) for peak in peaks]}, median descriptors {usual}")
            with self.subTest(daemon=index):
                self.assertLessEqual(peaks[-1], max(peaks[:2]) + MEMORY_SLACK_MIB)
                self.assertLessEqual(usual[-1], max(usual[:2]) + DESCRIPTOR_SLACK)
        self.assertLessEqual(failed, tried / 1000)


if __name__ == "__main__":
    unittest.main()
