"""dhttool doctor, status, peers, map and get --trace."""

import signal

from admins import AdminDaemon
from daemons import wait_until
from programs import ProgramTest, wait_for_swarm

CHECKS = ["name", "tcp", "handshake", "identity", "protocols", "clock", "dial-back"]


class Doctor(ProgramTest):
    def checks(self, seed, *arguments, status=0):
        options = ("--peer", seed, "--listen", "127.0.0.1:0", *arguments)
        (only,) = self.document("doctor", *options, status=status)["seeds"]
        self.assertEqual([each["check"] for each in only["checks"]], CHECKS[: len(only["checks"])])
        return only["checks"]

    def assert_stops_at(self, check, advice, *arguments, status=3):
        *passed, last = self.checks(*arguments, status=status)
        self.assertEqual({each["state"] for each in passed} - {"ok"}, set())
        self.assertEqual((last["check"], last["state"]), (check, "failed"), last)
        self.assertIn(advice, last["advice"])

    def test_a_sound_seed_passes_every_check(self):
        port = self.daemon().host_port.split(":")[1]
        self.assertEqual([each["state"] for each in self.checks(f"localhost:{port}")], ["ok"] * 7)

    def test_each_fault_is_named_with_its_remedy(self):
        self.assert_stops_at("tcp", "nothing listens", self.port(listening=False)[1])
        self.assert_stops_at(
            "handshake",
            "another program's",
            self.port(listening=True)[1],
            "--timeout",
            "2s",
            status=4,
        )

        seed, other = self.daemon(), self.daemon()
        self.assert_stops_at("identity", seed.address, f"{seed.host_port}/p2p/{other.peer_id}")

        self.output("keygen", self.folder / "key")
        key = ("--swarm-key", self.folder / "key")
        private = self.daemon(*key)
        self.assert_stops_at("handshake", "give --swarm-key", private.address)
        self.assert_stops_at("handshake", "Compare the two key files", seed.address, *key)
        self.assertEqual(self.checks(private.address, *key)[-1]["state"], "ok")

        self.assert_stops_at(
            "protocols", "through a client", self.daemon("--reachability", "unreachable").address
        )

    def test_the_remedy_that_fits_comes_first(self):
        ours, seeds = self.folder / "ours.id", self.folder / "seed.id"
        our_id = self.document("identity", ours)["peer_id"]
        seed = AdminDaemon("--identity", seeds)
        self.addCleanup(seed.close)
        guarded = self.daemon("--allow", seed.peer_id)
        for start, arguments in [
            ("The seed probably has an allow list", [guarded.address]),
            ("The seed's allow list probably lacks", [guarded.address, "--identity", ours]),
            ("Add that peer id to the --allow", [seed.address, "--allow", our_id]),
            ("Give another --identity", [seed.address, "--identity", seeds]),
            ("Give the port that the seed listens on", [seed.admin]),
            ("Give one of the seed's addresses", ["/ip4/127.0.0.1/udp/1/quic-v1"]),
            ("Start the seed with --relay", [f"{seed.address}/p2p-circuit/p2p/{our_id}"]),
        ]:
            options = ("--listen", "127.0.0.1:0", "--peer", *arguments)
            advice = self.document("doctor", *options, status=3)["seeds"][0]["checks"][-1]["advice"]
            self.assertTrue(advice.startswith(start), (arguments, advice))
            self.assertNotIn("swarm-key", advice)

    def test_a_port_that_cannot_be_dialled_is_only_a_warning(self):
        last = self.checks(self.daemon().address, "--announce", self.port(listening=False)[1])[-1]
        self.assertEqual((last["check"], last["state"]), ("dial-back", "warning"))
        self.assertIn("--use-auto-relay", last["advice"])

    def test_every_seed_is_checked(self):
        seeds = ("--peer", self.port(listening=False)[1], "--peer", self.daemon().address)
        done = self.call("doctor", *seeds, "--listen", "127.0.0.1:0")
        self.assertEqual(done.returncode, 3)
        self.assertRegex(done.stdout, r"(?s)failed +tcp .*nothing listens.*ok +dial-back")
        self.assertIn("1 of 2 seeds cannot be joined through", done.stderr)
        self.assert_fails(2, "give --peer", "doctor")


class Nodes(ProgramTest):
    def test_status_peers_and_a_trace(self):
        seed = self.daemon()
        others = [self.daemon("--peer", seed.address) for _ in range(2)]
        wait_for_swarm([seed, *others])
        self.env = {"HIVEKAD_PEERS": seed.host_port}
        status = self.document("status")
        self.assertEqual(
            (status["peer_id"], status["addresses"], status["peers"], status["holds_records"]),
            (seed.peer_id, [seed.address], 2, True),
        )
        self.assertLess(abs(status["clock_offset"]), status["round_trip"] + 0.001)
        self.assertRegex(self.output("status"), r"software +hivekad/\d")
        self.assertEqual(
            {p["peer_id"] for p in self.document("peers")["peers"]}, {d.peer_id for d in others}
        )

        self.output("store", "k", "v")
        hops = self.document("get", "k", "--trace")["hops"]
        self.assertEqual([(hop["depth"], hop["records"]) for hop in hops], [(1, 1)] * 3)
        done = self.call("get", "absent", "--trace")
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("0 records")), (1, "", 3))
        self.assert_fails(3, "refused", "status", "--peer", self.port(listening=False)[1])

    def test_the_map_has_nodes_beyond_the_seeds_table_and_those_that_do_not_answer(self):
        seed = self.daemon()
        daemons = [seed] + [self.daemon("--peer", seed.address) for _ in range(59)]
        wait_until(lambda: all("in a swarm" in d.log for d in daemons), "all have joined")

        def mapped():
            nodes = self.document("map", "--peer", seed.address)["nodes"]
            return {node["addresses"][0] for node in nodes if "error" not in node}

        wait_until(lambda: mapped() == {d.address for d in daemons}, "the map has all")
        self.assertIn("\n60 nodes, and 0 named", self.output("map", "--peer", seed.address))

    def test_a_map_that_times_out_shows_what_it_has(self):
        seed = self.daemon()
        frozen = self.daemon("--peer", seed.address)
        wait_for_swarm([seed, frozen])
        frozen.process.send_signal(signal.SIGSTOP)
        nodes = self.document("map", "--peer", seed.address, "--timeout", "2s", status=4)["nodes"]
        self.assertEqual(
            {n["peer_id"]: "error" in n for n in nodes}, {seed.peer_id: False, frozen.peer_id: True}
        )
