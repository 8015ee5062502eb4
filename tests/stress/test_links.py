"""One machine on 10 Mbit/s, 40 ms from a swarm. These count its bytes; the benchmark has times."""

from daemons import wait_until
from delay_line import DelayLine
from programs import wait_for_swarm
from rig import StressTest

MB = 1_000_000
BYTES_PER_SECOND = 10e6 / 8


class SlowLink(StressTest):
    def start_swarm(self, size):
        line = DelayLine(size + 2, 0.04)
        self.addCleanup(line.close)
        self.slow, self.fast, *hosts = line.machines
        self.slow.limit(8 * BYTES_PER_SECOND)
        self.nodes = []
        for host in hosts:
            with host:
                seeds = ["--peer", self.nodes[0].address] if self.nodes else []
                self.nodes.append(self.daemon(*seeds, listen=f"{host.address}:0"))
        self.seed = self.nodes[0]
        with self.fast:
            wait_for_swarm(self.nodes)

    def store(self, host, key, size):
        with host:
            return self.finish(self.start("load", "store", self.seed, key, size))

    def test_a_large_store_reaches_five_holders_for_less_than_two_copies(self):
        self.start_swarm(5)
        for size in 2 * MB, 8 * MB:
            before = self.slow.up.bytes
            self.assertEqual(self.store(self.slow, f"k{size}", size), ["5", "0"])
            copies = (self.slow.up.bytes - before) / size
            self.report(f"{size // MB} MB took {copies:.2f} copies")
            self.assertLess(copies, 2)
            with self.fast:
                found = self.document("holders", f"k{size}", "--peer", self.seed.address)["holders"]
            self.assertEqual([holder["state"] for holder in found], ["latest"] * 5)

    def test_a_large_value_is_read_about_once(self):
        self.start_swarm(5)
        self.store(self.fast, "k", 8 * MB)
        with self.slow:
            self.assertEqual(self.missing(self.seed, ["k"], 8 * MB), [])
        self.report(f"took {self.slow.down.bytes / 8 / MB:.2f} copies")
        self.assertLess(self.slow.down.bytes, 1.5 * 8 * MB)

    def test_a_newcomer_receives_a_large_value_about_once(self):
        self.start_swarm(4)
        self.store(self.fast, "k", 8 * MB)
        with self.slow:
            self.on_disk("new", "--peer", self.seed.address, listen=f"{self.slow.address}:0")
        folder = self.folder / "new"
        wait_until(lambda: self.document("keys", "--data-dir", folder)["records"], "it has it", 0.5)
        self.report(f"received {self.slow.down.bytes / 8 / MB:.2f} copies")
        self.assertLess(self.slow.down.bytes, 1.25 * 8 * MB)

    def test_a_watch_with_a_threshold_does_not_ask_again_for_a_key_that_is_on_its_way(self):
        self.start_swarm(5)
        self.slow.limit(2e6)
        with self.slow:
            watcher = self.start("load", "threshold", self.seed, "k", 150)
        self.assertEqual(watcher.stdout.readline(), "waiting\n")
        with self.fast:
            self.finish(self.start("load", "dictionary", self.seed, "k", 150, 6000))
        self.assertEqual(self.finish(watcher), ["150"])
        copies = self.slow.down.bytes / (150 * 6000)
        self.report(f"took {copies:.2f} copies")
        # If the writer was late, two holders have sent it.
        self.assertLess(copies, 2.5)

    def test_small_reads_pass_a_large_batch(self):
        self.start_swarm(5)
        with self.slow:
            load = self.start("load", "beside", self.seed, 2000, 1000)
        waits = []
        for mark in range(1, 8):
            wait_until(lambda mark=mark: self.slow.up.bytes > mark * MB, "the batch has moved on")
            before = self.slow.up.bytes
            print(file=load.stdin, flush=True)
            self.assertEqual(load.stdout.readline(), "1\n")
            waits.append(self.slow.up.bytes - before)
        self.report(f"a read waited for at most {max(waits) / 1000:.0f} kB")
        self.assertLess(max(waits), BYTES_PER_SECOND)
        self.finish(load)
