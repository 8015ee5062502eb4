"""Upgrades a swarm of the release whose programs are in HIVEKAD_OLD_BIN, a node at a time."""

import os
import unittest
from pathlib import Path

from daemons import wait_until
from programs import wait_for_swarm
from rig import StressTest, holders

OLD = Path(os.environ["HIVEKAD_OLD_BIN"])
TOOLS = {"old": OLD / "dhttool", "new": "dhttool"}
SIZE = 7


class Upgrade(StressTest):
    def use(self, tool, node, *arguments):
        return self.output(*arguments, "--peer", node.address, program=TOOLS[tool])

    def exercise(self, nodes, step):
        """Each release's tool writes through one node, and both read through another."""
        first, second = nodes[step % SIZE], nodes[(step + 3) % SIZE]
        for writer in TOOLS:
            self.use(writer, first, "store", f"by {writer}", step, "--ttl", "1h")
            self.use(writer, first, "store", "team", step, "--subkey", f"{writer} {step}")
        self.use("new", first, "store", f"mistake {step}", "wrong", "--ttl", "365d")
        self.use("new", first, "remove", f"mistake {step}")

        for reader in TOOLS:
            for writer in TOOLS:
                self.assertEqual(self.use(reader, second, "get", f"by {writer}"), f"{step}\n")
            self.assertEqual(
                len(self.use(reader, second, "get", "team").splitlines()), 2 * step + 2
            )
            self.assertEqual(self.use(reader, second, "get", "none"), "None\n")
            for earlier in range(step + 1):
                get = ("get", f"mistake {earlier}", "--peer", second.address)
                done = self.call(*get, program=TOOLS[reader])
                # Holders of the old release can only keep a None in its place.
                self.assertIn((done.returncode, done.stdout), [(1, ""), (0, "None\n")])

        self.assertEqual(self.use("new", second, "get", "team", "--subkey", "old 0"), "0\n")
        page = self.document("get", "team", "--limit", step + 1, "--peer", second.address)
        rest = self.document("get", "team", "--after", page["next"], "--peer", second.address)
        for writer, part in ("new", page), ("old", rest):
            subkeys = [item["subkey"] for item in part["items"]]
            self.assertEqual(subkeys, [f"{writer} {number}" for number in range(step + 1)])

    def test_nothing_is_lost_and_both_releases_work_throughout(self):
        nodes = []
        for number in range(SIZE):
            seed = ["--peer", nodes[0].address] if nodes else []
            nodes.append(self.on_disk(number, *seed, executable=OLD / "dhtnode"))
        wait_for_swarm(nodes)
        keys = self.write(nodes[0], "k", 3000)
        self.use("old", nodes[0], "store", "none", "None", "--value-as", "literal", "--ttl", "1h")
        self.exercise(nodes, 0)

        for number, old in enumerate(nodes):
            self.assertEqual(old.stop(), 0)
            other = nodes[number - 1]
            nodes[number] = self.on_disk(number, "--peer", other.address, listen=old.host_port)
            self.assertEqual(nodes[number].peer_id, old.peer_id)
            self.assertEqual(self.missing(nodes[number], keys), [])
            wait_for_swarm(nodes)
            self.exercise(nodes, number + 1)

        for key in keys[::100]:
            wait_until(lambda key=key: len(holders(key, nodes[0])) >= 5, "it has five replicas")
        self.assert_fails(1, "", "get", f"mistake {SIZE}", "--peer", nodes[0].address)
        for node in nodes:
            self.assertNotIn(" error ", node.log)


if __name__ == "__main__":
    unittest.main()
