"""dhttool run --restart-all."""

import signal

from daemons import wait_until
from launchers import LauncherTest, sh

REPORT = "echo $HIVEKAD_RESTARTS $RANK/$WORLD_SIZE $MASTER_ADDR:$MASTER_PORT;"


def attempts(*launchers):
    """For each attempt, its ranks and their masters."""
    found = {}
    for line in "".join(launcher.out for launcher in launchers).splitlines():
        _, attempt, rank, master = line.split()
        found.setdefault(int(attempt), {})[rank] = master
    return found


class RestartAll(LauncherTest):
    def setUp(self):
        super().setUp()
        self.job = ("--job", "j", "--size", 3, "--restart-all", "--peer", self.daemon().host_port)

    def test_one_launcher_restarts_all_its_ranks(self):
        script = f"""{REPORT} dhttool barrier started
            case $HIVEKAD_RESTARTS$RANK in 01) exit 7;; 0?) exec sleep 600;; esac"""
        launcher = self.launch("-n", 3, "--restart-all", "--max-restarts", 1, *sh(script))
        self.assertEqual(launcher.status(), 0, launcher.log)
        self.assertIn("rank 1 exited with status 7; restart 1 of 1", launcher.log)
        self.assertEqual([len(ranks) for ranks in attempts(launcher).values()], [3, 3])

    def test_a_failure_restarts_ranks_that_have_succeeded_elsewhere(self):
        script = f"""{REPORT} touch done$RANK
            if [ $HIVEKAD_RESTARTS$RANK = 00 ]; then await done1; await done2; exit 7; fi"""
        both = [self.launch("-n", n, *self.job, "--max-restarts", 1, *sh(script)) for n in (1, 2)]
        self.assertEqual([launcher.status() for launcher in both], [0, 0], both[0].log)
        found = attempts(*both)
        self.assertEqual(sorted(found), [0, 1])
        for ranks in found.values():
            self.assertEqual(sorted(ranks), ["0/3", "1/3", "2/3"])
            self.assertEqual(len(set(ranks.values())), 1)

    def test_a_final_failure_ends_the_job_everywhere(self):
        script = sh("[ $RANK = 2 ] && exit 7; exec sleep 600")
        both = [
            self.launch("-n", 1, "--first-rank", 2, *self.job, "--max-restarts", 1, *script),
            self.launch("-n", 2, *self.job, *script),
        ]
        for launcher in both:
            self.assertEqual(launcher.status(), 7, launcher.log)
            self.assertIn("rank 2 exited with status 7", launcher.log.splitlines()[-1])

    def test_the_first_failure_is_the_one_that_is_reported(self):
        script = sh("""case $RANK in
            0) await stopping; sleep 1; exit 1;;  # As long as a traceback may take.
            1) trap 'touch stopping; await go; exit' TERM; touch ready; await never;;
            2) await ready; exit 7;; esac""")
        both = [self.launch("-n", n, "--first-rank", n - 1, *self.job, *script) for n in (1, 2)]
        both[0].says("waiting for rank")
        self.file("go", "")
        self.assertEqual([launcher.status() for launcher in both], [7, 7])

    def test_a_command_that_one_host_lacks_is_not_retried(self):
        other = self.launch("-n", 2, *self.job, "--max-restarts", 5, "sleep", 600)
        lacking = self.launch("-n", 1, *self.job, "--max-restarts", 5, "./absent")
        self.assertEqual((lacking.status(), other.status()), (127, 127))
        self.assertNotIn("restart 1", other.log)

    def test_a_job_shrinks_and_grows_at_no_cost_in_restarts(self):
        script = ("--min-size", 1, *sh(f"{REPORT} await go"))
        stayer, leaver = (self.launch("-n", n, *self.job, *script) for n in (2, 1))
        wait_until(lambda: len(attempts(stayer, leaver).get(0, ())) == 3, "all ranks run")
        leaver.terminate()
        self.assertEqual(leaver.status(), -signal.SIGTERM)
        wait_until(lambda: sorted(attempts(stayer).get(1, ())) == ["0/2", "1/2"], "two go on")
        newcomer = self.launch("-n", 1, *self.job, *script)
        wait_until(lambda: list(attempts(newcomer).get(2, ())) == ["2/3"], "it is taken in")
        self.file("go", "")
        self.assertEqual((stayer.status(), newcomer.status()), (0, 0))

    def test_a_launcher_says_what_it_waits_for(self):
        alone = self.launch("-n", 2, *self.job, "--timeout", "1s", "true")
        patient = self.launch("-n", 1, *self.job[2:], "--job", "other", "true")
        self.assertEqual(alone.status(), 4)
        self.assertIn("more members, with 2 of at least 3", alone.log.splitlines()[-1])
        patient.says("waiting for more members")
        patient.send_signal(signal.SIGINT)
        self.assertEqual(patient.status(), -signal.SIGINT)

    def test_ranks_that_overlap_start_nothing(self):
        both = [
            self.launch("-n", n, "--first-rank", 0, *self.job, "--timeout", "1s", "touch", "ran")
            for n in (1, 2)
        ]
        self.assertIn(2, [launcher.status() for launcher in both])
        self.assertIn("check --first-rank", both[0].log + both[1].log)
        self.assertFalse((self.folder / "ran").exists())
