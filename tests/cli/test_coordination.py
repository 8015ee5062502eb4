"""dhttool watch, barrier, emit and listen, and the example job."""

import signal

from daemons import BIN, wait_until
from feeds import Background
from launchers import LauncherTest, sh
from programs import strict_json, wait_for_swarm


class WithSeed(LauncherTest):
    def setUp(self):
        super().setUp()
        self.seed = self.daemon()
        self.env = self.env | {"HIVEKAD_PEERS": self.seed.address}

    def start(self, *arguments):
        process = Background(*arguments, env=self.env)
        self.addCleanup(process.close)
        return process

    def listener(self, *arguments):
        return self.start("listen", *arguments, "--listen", "127.0.0.1:0")


class Watch(WithSeed):
    def test_it_prints_the_state_each_change_and_the_expiry(self):
        self.output("store", "k", "one\x1b\n", "--ttl", "1h", "--subkey", "a")
        text = self.start("watch", "k")
        documents = self.start("watch", "k", "--json", "--renewals", "--count", 3)
        text.await_lines(1), documents.await_lines(1)
        self.output("store", "k", "two", "--ttl", "2h", "--subkey", "a")
        self.output("store", "k", "two", "--ttl", "3h", "--subkey", "a")
        self.output("store", "k", "brief", "--ttl", "2s", "--subkey", "b")
        self.assertEqual(
            text.await_lines(4),
            [
                r"added 'a': 'one\x1b\n'",
                "replaced 'a': 'two'",
                "added 'b': 'brief'",
                "gone 'b': 'brief'",
            ],
        )
        self.assertEqual(documents.finish(), (0, ""))
        changes = [strict_json(line) for line in documents.lines]
        self.assertEqual([c["change"] for c in changes], ["added", "replaced", "renewed"])
        self.assertEqual((changes[1]["subkey"], changes[1]["value"]), ("a", "two"))

    def test_a_timeout_has_its_status(self):
        process = self.start("watch", "k", "--count", 2, "--timeout", "300ms")
        self.assertEqual(process.finish()[0], 4)


class Barrier(WithSeed):
    def test_ranks_learn_each_others_values(self):
        done = self.call("run", "-n", 4, *sh('dhttool barrier b --value "host\n$RANK" | xargs -0'))
        self.assertEqual(done.returncode, 0, done.stderr)
        for rank in range(4):
            lines = [line for line in done.stdout.splitlines() if line.startswith(f"[{rank}] h")]
            self.assertEqual(lines, [rf"[{rank}] host\n{other}" for other in range(4)])

    def test_bad_numbers_are_refused_before_any_waiting(self):
        for text, arguments in [
            ("from 0 to 3, not 4", ["b", "--rank", 4, "--size", 4]),
            ("--rank", ["b", "--rank=-1", "--size", 4]),
            ("size must be from 1", ["b", "--rank", 0, "--size", 0]),
            ("needs a name", ["", "--rank", 0, "--size", 1]),
            ("give --rank R or set RANK", ["b", "--size", 1]),
        ]:
            self.assert_fails(2, text, "barrier", *arguments, env={})

    def test_a_rank_that_skips_a_barrier_is_named(self):
        script = """
            dhttool barrier first; [ $RANK = 2 ] && exit
            until dhttool barrier second --timeout 300ms --json | grep -F '"missing":[2]'
            do :; done
        """
        done = self.call("run", "-n", 4, *sh(script))
        self.assertEqual((done.returncode, done.stdout.count("timed_out")), (0, 3), done.stderr)
        self.assertIn("with 3 of 4 ranks; missing: 2", done.stderr)

    def test_the_ranks_of_slurm_and_open_mpi_are_read(self):
        variables = {}
        for number, (rank, size) in enumerate(
            [
                ("SLURM_PROCID", "SLURM_NTASKS"),
                ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                ("RANK", "WORLD_SIZE"),
            ]
        ):
            variables |= {rank: str(number + 5), size: str(number + 2)}
            text = f"from 0 to {number + 1}, not {number + 5}"
            self.assert_fails(2, text, "barrier", "b", env=variables)
        self.assert_fails(2, "SLURM_PROCID", "barrier", "b", env={"SLURM_PROCID": "x"})


class EarlierRuns(WithSeed):
    def enter(self, rank, value, *options):
        return self.start(
            "barrier", "addr", "--rank", rank, "--size", 2, "--value", value, *options
        )

    def assert_both_meet(self, run):
        values = [f"{run} 0", f"{run} 1"]
        ranks = [self.enter(rank, values[rank]) for rank in (0, 1)]
        self.assertEqual([(rank.finish(), rank.lines) for rank in ranks], [((0, ""), values)] * 2)

    def assert_nothing_is_left_of_rank_1(self):
        alone = ("barrier", "addr", "--rank", 0, "--size", 2, "--timeout", "300ms")
        wait_until(lambda: self.document(*alone, status=4).get("missing") == [1], "it names rank 1")
        self.assert_both_meet("new")

    def test_one_that_ended(self):
        self.assert_both_meet("old")
        self.assert_nothing_is_left_of_rank_1()

    def test_one_that_timed_out(self):
        self.assertEqual(self.enter(1, "old", "--timeout", "500ms").finish()[0], 4)
        self.assert_nothing_is_left_of_rank_1()

    def test_one_that_was_killed(self):
        key = ("['hivekad/barrier/3', '', 'addr']", "--key-as", "literal")
        old = self.enter(1, "old")
        self.start("watch", *key).await_lines(1)
        old.kill()
        old.wait()
        self.assert_nothing_is_left_of_rank_1()

    def test_one_of_another_size(self):
        other = ("barrier", "addr", "--rank", 1, "--size", 3, "--timeout", "500ms")
        self.assertEqual(self.call(*other).returncode, 4)
        self.assert_nothing_is_left_of_rank_1()

    def assert_prints(self, lines, script, *options):
        job = ("--job", "j7", "--peer", self.seed.address)
        done = self.call("run", "-n", 3, *job, *options, *sh(script))
        self.assertEqual(done.returncode, 0, done.stderr)
        for prefix in ("[0] ", "[1] ", "[2] "):
            printed = [line[4:] for line in done.stdout.splitlines() if line.startswith(prefix)]
            self.assertEqual(printed, lines)

    def test_a_job_that_is_requeued(self):
        for run in range(3):
            script = f"dhttool barrier addr --value {run}.$RANK"
            self.assert_prints([f"{run}.{rank}" for rank in range(3)], script)

    def test_the_same_line_earlier_in_a_script(self):
        script = "for use in 0 1 2 3 4 5; do dhttool barrier step --value $use.$RANK; done"
        self.assert_prints([f"{use}.{rank}" for use in range(6) for rank in range(3)], script)

    def test_a_restarted_rank_passes_the_barriers_that_the_others_have_left(self):
        script = """
            first=$(dhttool barrier first --value a$RANK)
            second=$(dhttool barrier second --value b$RANK)
            [ $RANK$HIVEKAD_RESTARTS = 10 ] && exit 1
            echo $first $second $(dhttool barrier third --value c$RANK)
        """
        self.assert_prints(["a0 a1 a2 b0 b1 b2 c0 c1 c2"], script, "--max-restarts", 1)


class Events(WithSeed):
    def test_events_reach_listeners_until_they_leave(self):
        text = self.listener("news")
        documents = self.listener("news", "--json", "--count", 2)
        self.assertEqual(
            self.output("emit", "news", "a\nb", "--subscribers", 2), "delivered to 2 subscribers\n"
        )
        self.assertEqual(
            self.document("emit", "news", "(1, 2)", "--value-as", "literal"), {"subscribers": 2}
        )
        self.assertEqual(documents.finish(), (0, ""))
        events = [strict_json(line) for line in documents.lines]
        self.assertEqual([event["payload"] for event in events], ["a\nb", {"$tuple": [1, 2]}])
        self.assertEqual(text.await_lines(2), [r"a\nb", "(1, 2)"])
        self.assertEqual(self.document("emit", "news", "x", "--job", "other"), {"subscribers": 0})

        text.send_signal(signal.SIGTERM)
        self.assertEqual(text.finish(), (-signal.SIGTERM, ""))
        self.assertEqual(self.document("emit", "news", "x"), {"subscribers": 0})
        self.assert_fails(2, "needs a name", "emit", "", "x")

    def test_a_listener_that_was_killed_is_named(self):
        listener = self.listener("news")
        self.output("emit", "news", "x", "--subscribers", 1)
        listener.kill()
        listener.wait()
        wait_until(
            lambda: "undelivered: 1 for 12D3"
            in self.call("emit", "news", "x", "--timeout", "500ms").stderr,
            "emit has named it",
        )


class NoNodeIsNeeded(WithSeed):
    def test_the_seed_and_then_every_other_holder_but_one_is_killed(self):
        daemons = [self.seed] + [self.daemon("--peer", self.seed.address) for _ in range(5)]
        wait_for_swarm(daemons)
        meet = ("barrier", "b", "--size", 3, "--rank")
        # The second seed is for a rank that is slow to start.
        waiting = [
            self.start(*meet, rank, "--peer", self.seed.address, "--peer", daemons[-1].address)
            for rank in (0, 1)
        ]
        watcher, listener = self.start("watch", "k"), self.listener("news")
        self.output("store", "k", 5)
        self.output("emit", "news", 5, "--subscribers", 1)
        watcher.await_lines(1)
        self.env = self.env | {"HIVEKAD_PEERS": daemons[-1].address}
        for left in range(4, -1, -1):
            daemons.pop(0).stop(signal.SIGKILL)
            self.output("store", "k", left)
            self.output("emit", "news", left, "--subscribers", 1)
            self.assertEqual(watcher.await_lines(6 - left)[-1], f"replaced '{left}'")
        self.assertEqual(listener.await_lines(6), list("543210"))
        self.output(*meet, 2)
        self.assertEqual([rank.finish() for rank in waiting], [(0, "")] * 2)


class ExampleJob(LauncherTest):
    def test_it_survives_a_killed_rank(self):
        done = self.call("run", "-n", 3, "--max-restarts", 1, BIN.parent / "tests/bin/example_job")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(
            sorted(done.stdout.splitlines()),
            ["[0] total 30", "[1] resuming at step 2", "[1] total 30", "[2] total 30"],
        )

    def test_it_says_what_its_environment_lacks(self):
        sound = {"RANK": " 1\r", "WORLD_SIZE": "2", "HIVEKAD_PEERS": " , "}
        for text, wrong in [
            ("RANK is not set: start this with 'dhttool run'", {"RANK": ""}),
            ("WORLD_SIZE must be a whole number from 0 up, not '2x'", {"WORLD_SIZE": "2x"}),
            ("RANK, 2, must be below WORLD_SIZE, 2", {"RANK": "2"}),
            ("HIVEKAD_PEERS is not set", {}),
        ]:
            done = self.call(program="../tests/bin/example_job", env=sound | wrong)
            self.assertEqual(done.returncode, 1)
            self.assertIn(text, done.stderr)
