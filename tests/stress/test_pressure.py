"""A daemon that is short of descriptors, memory or time."""

import resource
import statistics

from admins import AdminTest
from daemons import wait_until
from rig import StressTest, descriptors, memory, ulimit


class Resources(StressTest, AdminTest):
    def test_more_peers_than_descriptors_come_and_go(self):
        node = self.on_disk("node", preexec_fn=ulimit(1024))
        at_rest = descriptors(node.process)
        keys = []
        for wave in range(2):
            crowds = [self.start("raw_peer", "visitors", node, 400) for _ in range(3)]
            for crowd in crowds:
                self.assertEqual(crowd.stdout.readline(), "at work\n")
            self.assertLess(descriptors(node.process), at_rest + 512 + 16)
            keys += self.write(node, f"{wave}-", 100)
            crowds[0].kill()
            for crowd in crowds[1:]:
                self.finish(crowd)
        self.assertEqual(self.missing(node, keys), [])
        wait_until(lambda: descriptors(node.process) <= at_rest + 2, "the descriptors are back")
        self.assertNotIn("cannot accept", node.log)

    def test_the_nodes_of_one_process_share_its_descriptors(self):
        # All with all, they would need 1,560.
        crowd = self.start("load", "crowd", self.daemon(), 40, preexec_fn=ulimit(1024))
        self.assertEqual(self.finish(crowd), ["40"])

    def test_the_bound_in_memory_follows_the_limit_of_the_process(self):
        node = self.admin_daemon(preexec_fn=ulimit(1 << 30, resource.RLIMIT_DATA))
        self.assertEqual(node.api("status")["max_bytes"], 1 << 28)

    def test_whatever_one_key_has_acknowledged_can_be_read(self):
        said = self.finish(self.start("load", "bulky", self.on_disk("node"), 40, 7 << 20))
        self.assertEqual(said[:2], ["36", "36"])
        self.assertIn("max_key_bytes", said)

    def test_a_hundred_slow_readers_of_a_large_value_share_one_budget(self):
        node = self.on_disk("node")
        value = b"x" * 8_000_000
        self.output("store", "huge", "-", "--value-as", "file", "--peer", node.address, input=value)
        self.output("store", "small", "v", "--peer", node.address)
        readers = self.start("raw_peer", "sluggards", node, 100)
        self.assertEqual(readers.stdout.readline(), "at work\n")
        wait_until(lambda: memory(node.process) > 100, "they have filled it")
        self.assertEqual(self.output("get", "small", "--peer", node.address), "v\n")
        found = self.output("get", "huge", "--timeout", "50s", "--peer", node.address)
        self.assertEqual(found.count("x"), len(value))
        peak = memory(node.process, "VmHWM")
        self.report(f"a peak of {peak:.0f} MiB")
        # The budget is 128 MiB. Their unread requests, the daemon at rest and the reply that is
        # being made come to as much again. A reply for each would take 800.
        self.assertLess(peak, 400)

    def test_32_threads_store_large_values_in_bounded_memory(self):
        nodes = self.swarm(5)
        writer = self.start("load", "threads", nodes[0], 8)
        self.assertEqual(writer.stdout.readline().split(), ["5"] * 8 * 32)
        ours = memory(writer, "VmHWM")
        theirs = max(memory(node.process, "VmHWM") for node in nodes)
        self.report(f"peaks of {ours:.0f} MiB in the writer and {theirs:.0f} MiB in a holder")
        # 1,280 MiB were sent, and 256 MiB to each holder.
        self.assertLess(ours, 550)
        self.assertLess(theirs, 240)


class Noise(StressTest):
    def beside(self, node, role, streams, polls):
        """A poll that takes three seconds fails."""
        noisy = role and self.start("raw_peer", role, node, streams)
        if noisy:
            self.assertEqual(noisy.stdout.readline(), "at work\n")
        times = sorted(map(float, self.finish(self.start("raw_peer", "poll", node, polls))))
        self.assertEqual(len(times), polls)
        peak = memory(node.process, "VmHWM")
        self.report(
            f"{role or 'nobody'} on {streams}: median {statistics.median(times):.2f} ms, "
            f"mean {statistics.mean(times):.1f} ms, longest {times[-1]:.0f} ms; peak {peak:.0f} MiB"
        )
        self.assertLess(peak, 300)
        if noisy:
            self.finish(noisy)

    def test_a_noisy_peer_does_not_starve_a_polite_one(self):
        node = self.on_disk("node")
        self.output("store", "small", "v", "--peer", node.address)
        self.finish(self.start("load", "dictionary", node, "huge", 100_000))
        for role, streams in [
            (None, 0),
            ("flapping", 16),
            ("digests", 1),
            ("pages", 1),
            ("stock", 100),
            ("deaf", 1000),
        ]:
            self.beside(node, role, streams, polls=300)
        self.assertLess(len(node.log.splitlines()), 40)
