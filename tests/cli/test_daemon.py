"""dhtnode's life: starting, stopping, and what it keeps."""

import signal

from programs import ProgramTest, wait_for_swarm

LOOPBACK = ("--listen", "127.0.0.1:0")


class Life(ProgramTest):
    def test_prints_each_address_in_full(self):
        node = self.daemon("--listen", "/ip4/127.0.0.2/tcp/0")
        self.assertEqual(len(set(node.addresses)), 2)
        for address in node.addresses:
            self.assertRegex(address, r"\A/ip4/127\.0\.0\.[12]/tcp/[1-9]\d*/p2p/12D3Koo\w{45}\Z")
            self.assert_fails(1, "", "get", "k", "--peer", address)
        self.assertIn("all is in memory", node.log)

    def test_prints_what_it_announces(self):
        _, address = self.port(listening=False)
        node = self.daemon("--announce", address)
        self.assertEqual(node.host_port, address)

    def test_stops_cleanly_on_either_signal(self):
        def ignore_interrupts():
            """As a shell does for a job in the background."""
            signal.signal(signal.SIGINT, signal.SIG_IGN)

        for number in [signal.SIGINT, signal.SIGTERM]:
            node = self.daemon("--data-dir", self.folder, preexec_fn=ignore_interrupts)
            self.assertEqual(node.stop(number), 0)
            self.assertIn(f"stopped on {number.name}", node.log)
            self.assertNotIn("in memory", node.log)
            self.assertEqual(node.process.stdout.read(), b"")

    def test_serves_and_stops_while_its_seed_is_silent(self):
        _, silent = self.port(listening=True)
        node = self.daemon("--peer", silent, "--request-timeout", "1h")
        self.output("store", "k", "v", "--peer", node.address)
        self.assertEqual(node.stop(), 0)

    def test_log_level(self):
        node = self.daemon("--log-level", "error")
        node.stop()
        self.assertEqual(node.log, "")

    def test_joins_by_config_file_and_by_environment(self):
        seed = self.daemon()
        config = self.file("node.conf", f"listen = 127.0.0.1:0\npeer = {seed.address}\n")
        second = self.daemon("--config", config, listen=None)
        third = self.daemon(env={"HIVEKAD_PEERS": second.host_port})
        wait_for_swarm([seed, second, third])
        holders = self.document("holders", "k", "--peer", seed.address, status=1)["holders"]
        self.assertEqual(len(holders), 3)

    def test_keeps_its_identity_and_records_through_a_crash(self):
        first = self.daemon("--data-dir", self.folder / "state", "--sync")
        self.output("store", "k", "v", "--peer", first.address)
        first.stop(signal.SIGKILL)
        listed = self.document("keys", "--data-dir", self.folder / "state")
        self.assertEqual([record["value"] for record in listed["records"]], ["v"])

        second = self.daemon("--data-dir", self.folder / "state")
        self.assertEqual(second.peer_id, first.peer_id)
        self.assertEqual(self.output("get", "k", "--peer", second.address), "v\n")
        self.assertIn(listed["node_id"], second.log)

    def test_an_identity_file_needs_no_data_dir(self):
        key = self.folder / "node.key"
        first = self.daemon("--identity", key)
        first.stop()
        self.assertEqual(key.stat().st_mode & 0o077, 0)
        self.assertEqual(self.daemon("--identity", key).peer_id, first.peer_id)
        self.assertNotEqual(self.daemon().peer_id, first.peer_id)

    def test_a_full_node_refuses(self):
        node = self.daemon("--max-bytes", "4KiB")
        self.assert_fails(5, "", "store", "k", "v" * 5000, "--peer", node.address)
        document = self.document("store", "k", "v" * 5000, "--peer", node.address, status=5)
        self.assertEqual([refusal["verdict"] for refusal in document["refusals"]], ["over_limit"])


class Failures(ProgramTest):
    program = "dhtnode"

    def test_port_taken(self):
        _, taken = self.port(listening=True)
        self.assert_fails(6, "in use", "--listen", taken)

    def test_folder_in_use(self):
        self.daemon("--data-dir", self.folder)
        self.assert_fails(6, "in use", *LOOPBACK, "--data-dir", self.folder)

    def test_a_bad_identity_file_is_left_alone(self):
        key = self.file("node.key", "not a key")
        self.assert_fails(2, str(key), *LOOPBACK, "--identity", key)
        self.assertEqual(key.read_text(), "not a key")

    def test_addresses_that_cannot_be_printed(self):
        with open("/dev/full", "wb") as full:
            self.assert_fails(6, "No space left", *LOOPBACK, "--log-level", "error", stdout=full)
