"""Bounds, seeds that fail and ports that are taken, as the programs show them."""

import socket
from concurrent.futures import ThreadPoolExecutor

from daemons import wait_until
from programs import ProgramTest, wait_for_swarm


class Bounds(ProgramTest):
    def test_a_holder_names_its_bound_and_both_numbers(self):
        settings = "max_value_bytes = 1KiB\nmax-subkey-bytes = 10\nmax_depth = 2\nmax_lifetime = 1h"
        peer = ("--peer", self.daemon("--config", self.file("node.conf", settings)).address)
        huge = self.file("huge", bytes(5 << 20))
        for text, *arguments in [
            ("a value of 1025 bytes is over max_value_bytes, 1024", "v" * 1022),
            ("a subkey of 11 bytes is over max_subkey_bytes, 10", "v", "--subkey", "s" * 10),
            ("a nesting depth of 3 is over max_depth, 2", "[({},)]", "--value-as", "literal"),
            ("s is over max_lifetime, 3600 s", "v", "--ttl", "2h"),
            ("bytes is over max_message_bytes, 4195328", huge, "--value-as", "file"),
        ]:
            self.assert_fails(5, text, "store", "k", *arguments, *peer)
        self.output("store", "k", "v" * 1021, "--subkey", "s" * 9, "--ttl", "59m", *peer)

    def test_dhttool_writes_and_reads_what_wider_bounds_allow(self):
        peer = ("--peer", self.daemon("--max-value-bytes", "20MiB").address)
        self.output("store", "k", self.file("v", b"v" * (14 << 20)), "--value-as", "file", *peer)
        self.assertGreaterEqual(self.output("get", "k", *peer).count("v"), 14 << 20)

    def test_senseless_bounds_are_named(self):
        for text, *arguments in [
            ("max_depth must be from 1 to 128, not 129", "--max-depth", 129),
            ("max_value_bytes must be from 1 to 50331648, not", "--max-value-bytes", "1GiB"),
            ("needs room for max_value_bytes", "--max-message-bytes", "1MiB"),
            ("needs room for max_message_bytes", "--max-queued-bytes", "1MiB"),
            ("ulimit -n", "--max-connections", 4_000_000_000),
            ("max_streams must be from 16", "--max-streams", 0),
        ]:
            self.assert_fails(2, text, "--check", *arguments, program="dhtnode")

    def test_check_prints_the_bounds_in_force(self):
        arguments = ("--max-lifetime", "1d", "--max-connections", 9, "--max-subnet-contacts", 7)
        printed = self.output("--check", *arguments, program="dhtnode")
        for line in ["max-lifetime = 86400s", "max-connections = 9", "max-subnet-contacts = 7"]:
            self.assertIn(line, printed.splitlines())
        again = self.output("--check", "--config", self.file("c", printed), program="dhtnode")
        self.assertEqual(again, printed)

    def test_a_full_store_takes_more_once_its_records_expire(self):
        room = ("--max-bytes", "4KiB", "--max-writer-bytes", "4KiB")
        node = self.daemon("--data-dir", self.folder, *room)
        store = ("v" * 3000, "--peer", node.address)
        self.output("store", "first", *store, "--ttl", "2s")
        early = self.call("store", "second", *store)
        if self.call("get", "first", "--peer", node.address).returncode == 0:
            self.assertIn("bytes, and max_bytes is 4096", early.stderr)
        wait_until(lambda: self.call("get", "first", "--peer", node.address).returncode, "expiry")
        self.output("store", "second", *store)


class Seeds(ProgramTest):
    def test_closed_and_another_identity_name_the_seed_and_the_step(self):
        # A silent one takes a handshake's timeout, so it is among the stress tests.
        _, closed = self.port(listening=False)
        one, other = self.daemon(), self.daemon()
        impostor = one.address.replace(one.peer_id, other.peer_id)
        for seed, place, step in [
            (closed, closed, "connection refused"),
            (impostor, one.host_port, f"expected peer {other.peer_id}, but {one.peer_id} answered"),
        ]:
            self.assert_seed_fails(seed, place, step)

    def test_four_that_start_at_once_make_one_swarm(self):
        held, seed = self.port(listening=False)
        held.close()
        with ThreadPoolExecutor(4) as pool:
            places = [seed] + ["127.0.0.1:0"] * 3
            nodes = list(pool.map(lambda place: self.daemon("--peer", seed, listen=place), places))
        wait_for_swarm(nodes)


class Ports(ProgramTest):
    def test_remembered_taken_and_out_of_range(self):
        first = self.daemon("--data-dir", self.folder)
        first.stop()
        port = int(first.host_port.split(":")[1])
        with socket.create_server(("127.0.0.1", port)):
            second = self.daemon("--data-dir", self.folder)
            self.assertNotEqual(second.host_port, first.host_port)
            self.assertIn(f"port {port} is already in use; taking a new port", second.log)
            taken = f"port {port} is already in use"
            self.assert_fails(6, taken, "--listen", first.host_port, program="dhtnode")
        for address in ["123456", "127.0.0.1:123456", "/ip4/127.0.0.1/tcp/123456"]:
            self.assert_fails(2, "65535", "--listen", address, program="dhtnode")
