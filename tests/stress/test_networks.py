"""Daemons on addresses other than loopback, in network namespaces with no way out."""

import re

from daemons import wait_until
from namespaces import Machine, ip
from programs import wait_for_swarm
from rig import StressTest, holders, seconds_until, together


def table_size(daemon):
    """As --refresh_period last logged it."""
    return int(re.findall(r"(\d+) DHT nodes", daemon.log)[-1]) - 1


class Networks(StressTest):
    def test_a_partition_heals(self):
        west, east = Machine(), Machine()
        quick = ("--request-timeout", "1s")
        watched = (*quick, "--refresh_period", "200ms")
        with west:
            ip(f"link add wire type veth peer name wire netns {east.path}")
            ip("address add 10.9.0.1/24 dev wire", "link set wire up")
            seed = self.daemon(*watched, listen="10.9.0.1:0")
            in_west = [seed, self.daemon(*watched, "--peer", seed.address, listen="10.9.0.1:0")]
        with east:
            ip("address add 10.9.0.2/24 dev wire", "link set wire up")
            joining = (*watched, "--peer", seed.address)
            in_east = [self.daemon(*joining, listen="10.9.0.2:0") for _ in range(2)]
            wait_for_swarm(in_west + in_east)
            ip("link set wire down")

        wait_until(lambda: {*map(table_size, in_west + in_east)} == {1}, "all have noticed")

        # Each side holds a record that the other lacks, and its own version of a third.
        for machine, node, ttl in [(west, in_west[0], "1h"), (east, in_east[0], "2h")]:
            with machine:
                for key in [ttl, "both"]:
                    stored = self.document(
                        "store", key, ttl, "--ttl", ttl, *quick, "--peer", node.address
                    )
                    self.assertEqual(stored["replicas"], 2)

        with east:
            ip("link set wire up")
        with west:
            seconds = seconds_until(
                lambda: all(len(holders(key, seed)) == 4 for key in ["1h", "2h", "both"]),
                "all four hold all three",
                0.25,
            )
            self.assertEqual(self.output("get", "both", "--first", "--peer", seed.address), "2h\n")
        self.report(f"healed after {seconds:.1f} s")

    def test_a_silent_seed_is_named_with_the_step(self):
        _, silent = self.port(listening=True)
        self.assert_seed_fails(silent, silent, "accepted, but the peer said nothing")

    def crowd_at(self, address, size):
        """How many of them the seed keeps, once they have shown that they work as a swarm."""
        with Machine():
            ip(f"address add {address}/32 dev lo")
            options = ("--max-subnet-contacts", 5, "--reachability", "direct")
            seed = self.daemon(*options, "--refresh_period", "100ms", listen=f"{address}:0")
            nodes = together(
                lambda _: self.daemon(*options, "--peer", seed.address, listen=f"{address}:0"),
                range(size),
            )
            wait_until(lambda: all("in a swarm" in node.log for node in nodes), "all have joined")
            keys = self.write(nodes[0], "k", 200)
            wait_until(lambda: not self.missing(nodes[-1], keys), "every record is found")
            return table_size(seed)

    def test_one_public_subnet_gets_a_share_of_the_table_and_still_works(self):
        # With buckets of 5, about 21 of 48 are kept, and with buckets of 20 about 43.
        self.assertLess(self.crowd_at("11.0.0.1", 48), 32)

    def test_a_private_subnet_is_spared(self):
        self.assertGreater(self.crowd_at("10.0.0.1", 48), 31)
