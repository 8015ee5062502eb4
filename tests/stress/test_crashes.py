"""Daemons that are killed, frozen, and started all at once."""

import random
import signal

from daemons import wait_until
from programs import wait_for_swarm
from rig import VALUE_BYTES, StressTest, cpu_percent, holders, seconds_until, together


class Crashes(StressTest):
    def test_no_acknowledged_record_is_lost_to_kill_9(self):
        choose = random.Random(1)
        acknowledged = []
        for round_ in range(12):
            node = self.on_disk("alone")
            batch = choose.choice([1, 7, 100])
            writer = self.start("load", "write", node, f"{round_}-", 10**7, VALUE_BYTES, batch)
            acknowledged += [writer.stdout.readline() for _ in range(choose.randrange(1, 600))]
            node.stop(signal.SIGKILL)
            acknowledged += writer.stdout.readlines()
            self.assertEqual(writer.wait(), 1)
        self.assertNotIn("", acknowledged)
        self.assertEqual(self.missing(self.on_disk("alone"), [*acknowledged, "never"]), ["never"])
        self.report(f"{len(acknowledged)} records read back after 12 kills")

    def repair_after(self, signal_number):
        nodes = self.swarm(7)
        wait_for_swarm(nodes)
        self.output("store", "k", "v", "--peer", nodes[0].address)
        before = holders("k", nodes[0])
        victim = next(node for node in nodes if node.peer_id == before[0])
        others = [node for node in nodes if node is not victim]

        def copies():
            """From the disks, since a lookup would help the swarm to notice."""
            folders = [self.folder / str(nodes.index(node)) for node in others]
            return sum(bool(self.document("keys", "--data-dir", f)["records"]) for f in folders)

        victim.process.send_signal(signal_number)
        seconds = seconds_until(lambda: copies() >= 5, "five of the others hold the record", 0.25)
        self.report(f"back at 5 replicas after {seconds:.1f} s")

    def test_repair_follows_a_kill(self):
        self.repair_after(signal.SIGKILL)

    def test_repair_follows_a_freeze(self):
        self.repair_after(signal.SIGSTOP)

    def test_twenty_restart_together(self):
        nodes = self.swarm(20)
        keys = self.write(nodes[0], "k", 4000)  # five copies of each make 1,000 for a node
        for node in nodes:
            node.process.kill()
        for node in nodes:
            node.process.wait()

        nodes = together(lambda i: self.on_disk(i, listen=nodes[i].host_port), range(20))

        def serves(node):
            return "in a swarm" in node.log and not self.missing(node, keys[::40])

        served = seconds_until(lambda: all(map(serves, nodes)), "each one serves reads")
        settled = seconds_until(lambda: cpu_percent(nodes, 2) < 0.5, "the load has settled")
        self.assertEqual(self.missing(nodes[-1], keys), [])
        wait_until(lambda: len(holders(keys[0], nodes[0])) >= 5, "a record has five replicas")
        self.report(f"all served reads after {served:.1f} s, and were idle {settled:.1f} s later")

    def test_a_node_that_is_killed_as_it_joins_finds_its_swarm_again(self):
        seed = self.daemon()
        node = self.on_disk("new", "--peer", seed.address)
        self.assertEqual(len(self.write(node, "k", 1)), 1)
        node.stop(signal.SIGKILL)
        self.assertIn(seed.peer_id, (self.folder / "new/peers").read_text())
