"""dhtnode with the command line of hivemind-dht."""

import re

from daemons import wait_until
from programs import ProgramTest

TCP = "/ip4/127.0.0.1/tcp/0"
QUIC = "/ip4/127.0.0.1/udp/0/quic"


class HivemindFlags(ProgramTest):
    program = "dhtnode"

    def test_lists_take_any_number_of_values(self):
        a, b, c = (f"/ip4/127.0.0.1/tcp/{port}" for port in (1, 2, 3))
        ours = self.output("--check", "--peer", a, "--peer", b, "--listen", c, "--announce", a)
        for line in (
            ["--initial_peers", a, b, "--host_maddrs", c, "--announce_maddrs", a],
            [f"--host_maddrs={c}", "--announce_maddrs", a, "--initial_peers", f"{a} {b}"],
        ):
            self.assertEqual(self.output(*line, "--check"), ours)
        config = f'initial_peers = "{a} {b}"\nhost_maddrs = {c}\nannounce_maddrs = {a}\n'
        self.assertEqual(self.output("--check", "--config", self.file("conf", config)), ours)
        self.assertEqual(
            self.output("--initial_peers", "--check", "--host_maddrs", "", "--announce_maddrs"),
            self.output("--check"),
        )

    def test_check_prints_what_reads_back(self):
        path = self.folder / "seed.id"
        text = self.output("--check", "--identity_path", path, "--refresh_period", "30")
        self.assertIn(f'identity_path = "{path}"\nrefresh_period = 30s\n', text)
        self.assertEqual(self.output("--check", "--config", self.file("conf", text)), text)
        self.assertFalse(path.exists())

    def test_refusals(self):
        self.assert_fails(
            2, "--use_ipfs: the public IPFS", "--use_ipfs", "--initial_peers", "/p2p/x"
        )
        self.assert_fails(2, "not both", "--check", "--identity", "a", "--identity_path", "b")
        self.assert_fails(2, "only TCP", "--host_maddrs", QUIC)
        path = self.file("notes", "not a key")
        self.assert_fails(2, "as a key file", "--host_maddrs", TCP, "--identity_path", path)
        self.assertEqual(path.read_text(), "not a key")

    def test_quic_is_skipped_beside_tcp(self):
        daemon = self.daemon("--host_maddrs", QUIC, TCP, listen=None)
        self.assertEqual(len(daemon.addresses), 1)
        self.assertIn(f"warning skipping {QUIC}", daemon.log)

    def test_the_identity_is_rsa_and_is_kept(self):
        path = self.folder / "seed.id"
        first = self.daemon("--identity_path", path)
        self.assertRegex(first.peer_id, "^Qm")
        content = path.read_bytes()
        first.stop()
        self.assertEqual(self.daemon("--identity_path", path).peer_id, first.peer_id)
        self.assertEqual(path.read_bytes(), content)

    def test_the_log_says_how_to_join_and_how_it_goes(self):
        seed = self.daemon("--refresh_period", "50ms")
        [peers] = re.findall(r"use --initial_peers (.+)", seed.log)
        self.assertEqual(peers, seed.address)
        other = self.daemon("--initial_peers", peers)
        self.output("store", "k", "v", "--peer", peers, program="dhttool")
        for line in ("2 DHT nodes (including this one)", "Local storage contains 1 records"):
            wait_until(lambda line=line: line in seed.log, line)
        self.assertNotIn("Local storage", other.log)
        self.assertEqual(seed.stop(), 0)

    def test_the_log_prefers_an_address_that_others_can_dial(self):
        named = "/dns4/localhost/tcp/1"
        daemon = self.daemon("--announce_maddrs", "/ip4/127.0.0.1/tcp/1", named)
        self.assertIn(f"--initial_peers {named}/p2p/{daemon.peer_id}\n", daemon.log)
