"""What `dhttool run` gives its copies, and how it restarts and stops them."""

import os
import re
import resource
import signal

from daemons import wait_until
from launchers import LauncherTest, sh, state_of

# A child in the copy's group, and a daemon that has left both its session and its parent.
FAMILY = """
    idle='echo $$ > $0.draft; mv $0.draft $0; exec sleep 600'
    sh -c "$idle" child$RANK &
    (setsid sh -c "$idle" daemon$RANK &)
    await child$RANK; await daemon$RANK
    note copy$RANK $$
"""


def family(*ranks):
    return [f"{name}{rank}" for rank in ranks for name in ("copy", "child", "daemon")]


class Start(LauncherTest):
    def variables(self, *arguments, **options):
        found = {}
        text = self.output("run", *arguments, "--", "env", **options)
        for rank, name, value in re.findall(r"^\[(\d+)\] (\w+)=(.*)$", text, re.MULTILINE):
            self.assertNotIn(name, found.setdefault(int(rank), {}))
            found[int(rank)][name] = value
        return found

    def test_each_copy_learns_its_place(self):
        outer = {"RANK": "9", "HIVEKAD_JOB": "outer", "MINE": "a b"}
        copies = self.variables("-n", 3, env=self.env | outer)
        self.assertEqual(sorted(copies), [0, 1, 2])
        for rank, got in copies.items():
            names = ["RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "HIVEKAD_RESTARTS"]
            self.assertEqual([int(got[name]) for name in names], [rank, rank, 3, 3, 0])
            self.assertEqual(got["MINE"], "a b")
            self.assertEqual(got["HIVEKAD_JOB"], copies[0]["HIVEKAD_JOB"])
            self.assertRegex(got["HIVEKAD_PEERS"], r"\A/ip4/127\.0\.0\.1/tcp/\d+/p2p/\w+\Z")
            self.assertNotIn("HIVEKAD_SWARM_KEY_FILE", got)
        again = self.variables("-n1")[0]["HIVEKAD_JOB"]
        self.assertEqual(len({"outer", again, copies[0]["HIVEKAD_JOB"]}), 3)
        self.assertEqual(self.variables("-n", 1, "--job", "é 7")[0]["HIVEKAD_JOB"], "é 7")

    def test_a_script_for_torchrun_finds_its_variables(self):
        copies = self.variables("-n", 2, "--job", "j", "--max-restarts", 4)
        wanted = {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": copies[0]["MASTER_PORT"],
            "GROUP_RANK": "0",
            "GROUP_WORLD_SIZE": "1",
            "ROLE_RANK": "1",
            "ROLE_WORLD_SIZE": "2",
            "TORCHELASTIC_RUN_ID": "j",
            "TORCHELASTIC_RESTART_COUNT": "0",
            "TORCHELASTIC_MAX_RESTARTS": "4",
            "OMP_NUM_THREADS": str(max(len(os.sched_getaffinity(0)) // 2, 1)),
        }
        self.assertEqual({name: copies[1].get(name) for name in wanted}, wanted)
        own = {"MASTER_ADDR": "here", "MASTER_PORT": "5", "OMP_NUM_THREADS": "99"}
        self.assertLessEqual(own.items(), self.variables("-n", 2, env=self.env | own)[1].items())

    def test_an_identity_gets_it_into_a_swarm_with_an_allow_list(self):
        ours = self.call("identity", "ours.id").stdout.strip()
        daemon = self.daemon("--allow", ours)
        joining = ("run", "-n", 1, "--peer", daemon.address, "--timeout", "50ms", "--allow")
        self.output(*joining, daemon.peer_id, "--identity", "ours.id", "true")
        self.assertNotEqual(self.call(*joining, daemon.peer_id, "true").returncode, 0)
        self.assertNotEqual(
            self.call(*joining, ours, "--identity", "ours.id", "true").returncode, 0
        )

    def test_copies_share_records_through_its_own_private_node(self):
        self.output("keygen", "key")
        script = """
            if [ $RANK = 0 ]; then dhttool store k v > /dev/null; touch stored; exit; fi
            await stored; cd /; dhttool get k
            HIVEKAD_SWARM_KEY_FILE= dhttool get k 2> /dev/null || echo $?
        """
        text = self.output("run", "-n", 2, "--swarm-key", "key", *sh(script))
        self.assertEqual(text, "[1] v\n[1] 3\n")

    def test_arguments_arrive_as_they_are(self):
        words = ["", "a  b", "$HOME", "*", ";", "--", "--json", "-n", "--help", "[a,b]", "--peer="]
        expected = "".join(f"[0] <{word}>\n" for word in words)
        for dashes in (["--"], []):
            text = self.output("run", "-n", 1, *dashes, "printf", "<%s>\\n", *words)
            self.assertEqual(text, expected)

    def test_only_the_first_copy_reads_the_input(self):
        script = "[ $RANK = 1 ] || await read; cat; touch read"
        self.assertEqual(self.output("run", "-n", 2, *sh(script), input=b"hi\n"), "[0] hi\n")

    def test_copies_inherit_nothing_of_ours(self):
        def spoil():
            for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGALRM})
            resource.setrlimit(resource.RLIMIT_NOFILE, (40, 200))

        with open(os.devnull) as extra:
            options = {"preexec_fn": spoil, "pass_fds": [extra.fileno()]}

            def lines(copies, *command):
                return self.output("run", "-n", copies, "--raw", *command, **options).split()

            masks = lines(1, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
            self.assertEqual(masks, ["SigBlk:", "0" * 16, "SigIgn:", "0" * 16])
            self.assertEqual(lines(1, *sh("ls /proc/$$/fd; true")), ["0", "1", "2"])
            limits = self.output("run", "-n", 16, *sh("ulimit -n"), **options)
            self.assertEqual(limits.split()[1::2], ["40"] * 16)
            self.assert_fails(6, "the hard limit is 200", "run", "-n", 99, "true", **options)

    def test_bad_usage_starts_nothing(self):
        os.mkfifo(self.folder / "fifo")
        for text, arguments in [
            ("-n is missing", []),
            ("-n: '0' is not", ["-n", 0]),
            ("--size: '0' is not", ["-n", 1, "--size", 0]),
            ("--first-rank: '-1' is not", ["-n", 1, "--first-rank", -1]),
            ("rank 4 is out of range", ["-n", 2, "--first-rank", 3, "--size", 4]),
            ("has ranks 0 to 1", ["-n", 2, "--first-rank", 2]),
            ("is more than --size 2", ["-n", 2, "--min-size", 3]),
            ("exclude each other", ["-n", 1, "--size", 2, "--min-size", 1, "--first-rank", 0]),
            ("needs a --min-size", ["-n", 1, "--allow-minority"]),
            ("--job: the name is empty", ["-n", 1, "--job", ""]),
            ("needs --job", ["-n", 1, "--size", 2, "--listen", "127.0.0.1:0"]),
            ("needs --peer", ["-n", 1, "--size", 2, "--job", "j"]),
            ("needs --listen", ["-n", 1, "--announce", "127.0.0.1:1"]),
            ("regular file", ["-n", 1, "--swarm-key", "fifo"]),
            ("absent", ["-n", 1, "--swarm-key", "absent"]),
        ]:
            self.assert_fails(2, text, "run", *arguments, "--", "touch", "ran")
        self.assertFalse((self.folder / "ran").exists())
        self.assert_fails(2, "COMMAND is missing", "run", "-n", 1, "--")
        self.assert_fails(2, "COMMAND is empty", "run", "-n", 1, "--", "")

    def test_a_command_that_cannot_run_gets_one_line(self):
        run = ("run", "-n", 3, "--max-restarts", 2, "--")
        self.assert_fails(127, "cannot run './absent': No such file", *run, "./absent")
        self.file("text", "")
        self.assert_fails(126, "cannot run './text': Permission denied", *run, "./text")


class Failures(LauncherTest):
    def test_only_the_failed_copy_restarts(self):
        script = "echo $HIVEKAD_RESTARTS; [ $RANK = 0 ] || [ $HIVEKAD_RESTARTS = 2 ]"
        done = self.call("run", "-n", 2, "--max-restarts", 5, *sh(script))
        self.assertEqual(done.returncode, 0)
        self.assertCountEqual(done.stdout.splitlines(), ["[0] 0", "[1] 0", "[1] 1", "[1] 2"])
        notices = [f"dhttool: rank 1 exited with status 1; restart {n} of 5" for n in (1, 2)]
        self.assertEqual(done.stderr.splitlines(), notices)

    def test_the_last_restart_gives_the_status(self):
        done = self.call("run", "-n", 1, "--max-restarts", 2, *sh("exit 4$HIVEKAD_RESTARTS"))
        self.assertEqual(done.returncode, 42)
        self.assert_fails(137, "rank 0 was killed by SIGKILL", "run", "-n", 1, *sh("kill -9 $$"))

    def test_a_restart_finds_nothing_left_of_the_run_before(self):
        script = f"""
            if [ $HIVEKAD_RESTARTS = 0 ]; then trap '' TERM; {FAMILY} exit 1; fi
            [ ! -e /proc/$(cat child0) ] && [ ! -e /proc/$(cat daemon0) ]
        """
        done = self.call("run", "-n", 1, "--max-restarts", 1, "--grace", "50ms", *sh(script))
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_first_failure_stops_the_others(self):
        script = f"""
            if [ $RANK = 1 ]; then await copy0; exit 7; fi
            trap 'echo saved; exit 9' TERM; {FAMILY} wait
        """
        done = self.call("run", "-n", 2, "--grace", "1h", *sh(script))
        self.assertEqual((done.returncode, done.stdout), (7, "[0] saved\n"))
        self.assertEqual(done.stderr.splitlines()[-1], "dhttool: rank 1 exited with status 7")
        self.assert_ended(self.noted(*family(0)))

    def test_a_copy_that_will_not_stop_is_killed(self):
        script = f"if [ $RANK = 1 ]; then await copy0; exit 7; fi; trap '' TERM; {FAMILY} wait"
        done = self.call("run", "-n", 2, "--grace", "50ms", *sh(script))
        self.assertEqual(done.returncode, 7)
        self.assertIn("rank 0 has not stopped", done.stderr)
        self.assert_ended(self.noted(*family(0)))

    def test_success_leaves_no_orphans(self):
        self.output("run", "-n", 2, "--grace", "50ms", *sh(FAMILY))
        self.assert_ended(self.noted(*family(0, 1)))

    def test_a_killed_keeper_takes_its_group_along(self):
        launcher = self.launch("-n", 1, *sh("sleep 600 & note child $!; note keeper $PPID; wait"))
        child, keeper = self.noted("child", "keeper")
        wait_until(lambda: state_of(keeper) == "S", "the keeper has nothing more to report")
        os.kill(keeper, signal.SIGKILL)
        self.assertEqual(launcher.status(), 137)
        wait_until(lambda: not state_of(child), "the child has ended")


class Signals(LauncherTest):
    def start(self, traps, **options):
        script = f"exec 2> /dev/null; {traps}; note copy$RANK $$; while :; do sleep 0.02; done"
        launcher = self.launch("-n", 2, "--max-restarts", 3, "--grace=1h", *sh(script), **options)
        pids = self.noted("copy0", "copy1")
        for name in ("copy0", "copy1"):
            (self.folder / name).unlink()
        return launcher, pids

    def test_a_stop_is_passed_on_and_nothing_restarts(self):
        def no_nohup():
            signal.signal(signal.SIGHUP, signal.SIG_DFL)

        for name, status in [("INT", -2), ("TERM", -15), ("HUP", -1), ("QUIT", 131)]:
            traps = f"ulimit -c 0; trap 'echo {name}; exit 1' {name}"
            launcher, pids = self.start(traps, preexec_fn=no_nohup)
            launcher.send_signal(signal.Signals["SIG" + name])
            self.assertEqual((launcher.status(), launcher.log), (status, ""))
            self.assertCountEqual(launcher.out.splitlines(), [f"[0] {name}", f"[1] {name}"])
            self.assert_ended(pids)

    def test_a_user_signal_is_passed_on_and_nohup_is_heeded(self):
        def nohup():
            signal.signal(signal.SIGHUP, signal.SIG_IGN)

        launcher, _ = self.start("trap 'echo got; exit 0' USR1", preexec_fn=nohup)
        launcher.send_signal(signal.SIGHUP)
        launcher.send_signal(signal.SIGUSR1)
        self.assertEqual((launcher.status(), launcher.out.count("got")), (0, 2))

    def test_death_by_a_user_signal_is_final(self):
        launcher, _ = self.start("true")
        launcher.send_signal(signal.SIGUSR2)
        self.assertEqual(launcher.status(), 128 + signal.SIGUSR2)
        self.assertNotIn("restart", launcher.log)

    def test_another_interrupt_ends_the_grace_period(self):
        launcher, pids = self.start("trap '' INT")
        wait_until(lambda: launcher.send_signal(signal.SIGINT) or launcher.poll(), "it has ended")
        self.assertEqual(launcher.status(), -signal.SIGINT)
        self.assert_ended(pids)

    def test_the_job_is_suspended_and_resumed_as_one(self):
        launcher = self.launch("-n", 2, *sh("note copy$RANK $$; exec sleep 600"))
        pids = [launcher.pid, *self.noted("copy0", "copy1")]
        for number, state in [(signal.SIGTSTP, "T"), (signal.SIGCONT, "S")]:
            launcher.send_signal(number)
            wait_until(lambda s=state: all(state_of(pid) == s for pid in pids), f"all are {state}")

    def test_nothing_outlives_a_launcher_whose_group_is_killed(self):
        script = f"trap '' TERM; note keeper$RANK $PPID; {FAMILY} wait"
        launcher = self.launch("-n", 2, "--grace", "1h", *sh(script), start_new_session=True)
        pids = self.noted(*family(0, 1), "keeper0", "keeper1")
        os.killpg(launcher.pid, signal.SIGKILL)
        wait_until(lambda: not any(map(state_of, pids)), "all have ended")
