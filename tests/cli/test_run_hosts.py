"""One job from several launchers."""

import re
import signal
import socket

from daemons import wait_until
from launchers import LauncherTest, sh

JOB = ("--job", "j", "--size", 3)


class SeveralLaunchers(LauncherTest):
    def reserved_port(self):
        """It refuses connections until a launcher listens there, and nobody else is given it."""
        held, place = self.port(listening=False)
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return place

    def test_a_launcher_waits_for_its_seed_and_the_seed_for_it(self):
        place = self.reserved_port()
        script = "await go; echo $RANK $LOCAL_RANK $WORLD_SIZE $HIVEKAD_JOB $(dhttool get k)"
        other = self.launch("-n", 2, *JOB, "--first-rank", 1, "--peer", place, *sh(script))
        other.says("waiting up to 1m")
        # The seed may be given its own address, so that one list serves all hosts.
        listen = ("--listen", place, "--peer", place)
        seed = self.launch("-n", 1, *JOB, *listen, "dhttool", "store", "k", "v")
        seed.says("staying for the other launchers")
        self.file("go", "")
        self.assertEqual((other.status(), seed.status()), (0, 0), other.log + seed.log)
        self.assertCountEqual(other.out.splitlines(), ["[1] 1 0 3 j v", "[2] 2 1 3 j v"])
        self.assertNotIn("no sign", seed.log)

    def test_a_seed_whose_ranks_are_done_serves_a_late_launcher(self):
        seed = self.launch("-n", 2, *JOB, "--listen", "127.0.0.1:0", "--timeout", "1h", "true")
        seed.says("staying")
        address = re.search(r"others can join with --peer (\S+)", seed.log)[1]
        late = ("-n", 1, *JOB, "--first-rank", 2, "--peer", address)
        self.assert_fails(9, "rank 2 exited", "run", *late, *sh("exit 9"))
        self.assertEqual(seed.status(), 0)

    def test_a_seed_gives_up_on_launchers_that_never_come(self):
        listen = ("--listen", "127.0.0.1:0", "--timeout", "50ms")
        done = self.call("run", "-n", 1, *JOB, *listen, "true")
        self.assertEqual(done.returncode, 0)
        self.assertIn("no sign of a launcher for 2 ranks, from rank 1 on", done.stderr)

    def test_a_daemon_as_the_seed_keeps_nobody_waiting(self):
        peer = ("--peer", self.daemon().host_port)
        self.output("run", "-n", 1, *JOB, *peer, "dhttool", "store", "k", "v")
        text = self.output("run", "-n", 1, *JOB, "--first-rank", 2, *peer, "dhttool", "get", "k")
        self.assertEqual(text, "[2] v\n")

    def test_launchers_agree_on_ranks_and_on_a_master_in_every_run(self):
        job = ("--job", "j", "--size", 7, "--peer", self.daemon().host_port)
        script = sh('dhttool barrier met && echo "$MASTER_ADDR:$MASTER_PORT"')
        for _ in range(2):
            launchers = [self.launch("-n", n, *job, *script) for n in (1, 2, 1, 3)]
            self.assertEqual([it.status() for it in launchers], [0] * 4, launchers[0].log)
            lines = sorted(line for it in launchers for line in it.out.splitlines())
            master = lines[0].split()[1]
            self.assertRegex(master, r"\A127\.0\.0\.1:\d+\Z")
            self.assertEqual(lines, [f"[{rank}] {master}" for rank in range(7)])

    def test_launchers_that_come_one_after_another_take_the_next_ranks(self):
        run = ("run", "-n", 1, *JOB, "--peer", self.daemon().host_port, "echo")
        ranks = [self.output(*run).strip() for _ in range(5)]
        self.assertEqual(ranks, ["[0]", "[1]", "[2]", "[0]", "[1]"])

    def test_a_new_launcher_takes_the_place_of_one_that_was_killed(self):
        job = ("-n", 1, "--job", "j", "--size", 2, "--peer", self.daemon().host_port)
        script = sh("note port$RANK $MASTER_PORT; exec sleep 600")
        first = self.launch(*job, *script)
        self.noted("port0")
        self.launch(*job, *script)
        [port] = self.noted("port1")
        extra = self.call("run", *job, "--timeout", "50ms", "true")
        self.assertEqual((extra.returncode, "no room for 1 rank" in extra.stderr), (4, True))
        first.close()
        self.assertEqual(self.output("run", *job, "printenv", "MASTER_PORT"), f"[0] {port}\n")

    def test_a_host_that_is_done_early_may_start_the_jobs_next_step(self):
        peer = ("--peer", self.daemon().host_port)
        for name, own in ("given", ("--first-rank", 1)), ("agreed", ()):
            job = ("-n", 1, "--job", name, "--size", 2, *peer)
            slow = self.launch(*job, *sh(f"note {name} $$; await {name}.go"))
            self.noted(name)
            self.output("run", *job, *own, "true")
            early = self.launch(*job, *own, *sh(f"touch {name}.next; dhttool barrier next"))
            if own:
                early.says("waiting for the launcher of rank 0")
            else:
                wait_until((self.folder / "agreed.next").exists, "the next step has begun")
            self.file(f"{name}.go", "")
            self.assertEqual(slow.status(), 0)
            self.output("run", *job, "dhttool", "barrier", "next")
            self.assertEqual(early.status(), 0)

    def test_launchers_that_do_not_fit_are_warned(self):
        peer = ("--peer", self.daemon().host_port)
        self.launch("-n", 2, *JOB, *peer, *sh("note copy$RANK $$; exec sleep 600"))
        self.noted("copy0")
        for warning, arguments in [
            ("runs rank 1 too", ("--first-rank", 1, "--size", 3)),
            ("has --size 3, not 4", ("--first-rank", 2, "--size", 4)),
        ]:
            done = self.call("run", "-n", 1, "--job", "j", *arguments, *peer, "true")
            self.assertIn(warning, done.stderr)
        self.output("run", "-n", 1, *JOB, "--first-rank", 2, *peer, "true")

    def test_nothing_starts_without_a_peer(self):
        _, place = self.port(listening=False)
        done = self.call("run", "-n", 1, "--peer", place, "--timeout", "50ms", "echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (3, ""))
        self.assertIn(place.split(":")[1], done.stderr.splitlines()[-1])
        waiting = self.launch("-n", 1, "--peer", place, "--timeout", "1h", "echo", "ran")
        waiting.says("waiting")
        waiting.terminate()
        self.assertEqual((waiting.status(), waiting.out), (-signal.SIGTERM, ""))

    def test_a_port_that_is_taken(self):
        _, place = self.port(listening=True)
        self.assert_fails(6, place.split(":")[1], "run", "-n", 1, "--listen", place, "true")
