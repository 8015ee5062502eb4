"""How `dhttool run` passes on what its copies print."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

from daemons import PATIENCE, wait_until
from launchers import LauncherTest, sh, state_of
from programs import strict_json

MIB = 1 << 20


class Lines(LauncherTest):
    def lines_of(self, content):
        return self.output("run", "-n", 1, "cat", self.file("content", content)).split("\n")[:-1]

    def test_streams_stay_apart_and_a_last_line_is_kept(self):
        done = self.call("run", "-n", 1, *sh(r"printf 'a\n\nb'; printf c >&2"))
        self.assertEqual((done.stdout, done.stderr), ("[0] a\n[0] \n[0] b\n", "[0] c\n"))

    def test_lines_never_mix_even_in_one_pipe(self):
        script = """
            yes $(printf %09000d 0 | tr 0 $RANK) | head -n 200 &
            yes $(printf %09000d 0 | tr 0 e) | head -n 200 >&2; wait
        """
        lines = self.output("run", "-n", 3, *sh(script), stderr=subprocess.STDOUT).splitlines()
        expected = {f"[{rank}] {c * 9000}": 200 for rank in "012" for c in (rank, "e")}
        self.assertTrue(Counter(lines) == expected)

    def test_a_carriage_return_ends_a_line(self):
        lines = self.lines_of("\r1%\r2%\r\r\ndos\r\n\r\nend\r")
        self.assertEqual(lines, ["[0] 1%", "[0] 2%", "[0] dos", "[0] ", "[0] end"])

    def test_a_long_line_is_cut_between_characters(self):
        self.assertEqual([len(line) for line in self.lines_of("x" * MIB + "\n")], [4 + MIB])
        pieces = [line.removeprefix("[0] ") for line in self.lines_of("€" * MIB)]
        self.assertEqual([len(piece) for piece in pieces], [MIB // 3] * 3 + [1])

    def test_raw_output_is_untouched(self):
        self.assertEqual(self.output("run", "-n", 1, "--raw", "printf", r"a\rb"), "a\rb")

    def test_json_is_a_line_for_each_and_then_the_outcome(self):
        script = r"printf '\377\n' >&2; exit 3"
        done = self.call("run", "-n", 1, "--job", "j", "--json", *sh(script))
        line, outcome = map(strict_json, done.stdout.splitlines())
        self.assertEqual(line, {"rank": 0, "stream": "stderr", "line": {"$bytes": "ff"}})
        self.assertEqual(outcome.pop("error")["message"], "rank 0 exited with status 3")
        self.assertEqual(outcome, {"job": "j", "restarts": 0, "failed_rank": 0, "status": 3})
        self.assertEqual(done.returncode, 3)


class Readers(LauncherTest):
    def flood(self, script, *arguments):
        """Returns once the copy is held up by a reader that takes nothing."""
        launcher = self.launch("-n", 1, *arguments, *sh(script), stdout=subprocess.PIPE)
        [copy] = self.noted("copy")
        counts = []

        def is_held_up():
            text = Path(f"/proc/{copy}/io").read_text()
            counts.append(int(re.search(r"wchar: (\d+)", text)[1]))
            self.assertLess(counts[-1], 16 * MIB, "the launcher's memory has no bound")
            return counts[-1] > MIB and counts[-5:] == [counts[-1]] * 5

        wait_until(is_held_up, "the copy has stopped writing")
        return launcher, copy

    def test_a_slow_reader_holds_the_copy_up_and_loses_nothing(self):
        launcher, _ = self.flood("note copy $$; exec seq -f %0999g 20000")
        text = launcher.communicate(timeout=PATIENCE)[0].decode()
        self.assertTrue(text == "".join(f"[0] {n:0999}\n" for n in range(1, 20001)))
        self.assertEqual(launcher.status(), 0)

    def test_a_stuck_reader_delays_no_signal(self):
        launcher, copy = self.flood("note copy $$; exec dd if=/dev/zero", "--grace", "50ms")
        launcher.terminate()
        self.assertEqual((launcher.status(), state_of(copy)), (-signal.SIGTERM, None))

    def test_a_reader_that_leaves_ends_a_copy_as_it_would_without_us(self):
        launcher = self.launch("-n", 2, "--max-restarts", 9, "yes", stdout=subprocess.PIPE)
        self.assertRegex(launcher.stdout.readline(), rb"\[\d\] y\n")
        launcher.stdout.close()
        self.assertEqual(launcher.status(), 128 + signal.SIGPIPE)
        self.assertNotIn("restart", launcher.log)

    def test_a_reader_that_left_is_no_failure_of_the_launcher(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.output("run", "-n", 1, "echo", "hello", stdout=writer)

    def test_a_full_disk_lets_the_job_finish(self):
        with open("/dev/full", "w") as full:
            command = sh("seq 100000 && touch finished")
            self.assert_fails(6, "No space left", "run", "-n", 1, *command, stdout=full)
        self.assertTrue((self.folder / "finished").exists())
