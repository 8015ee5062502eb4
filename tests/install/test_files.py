"""The man pages, the completion, the config file and the unit, each read by its real reader."""

import os
import pty
import re
import select
import shlex
import subprocess

from daemons import BIN, PATIENCE, ROOT, environment
from programs import ProgramTest

PROGRAMS = ["dhtnode", "dhttool"]


class Manual(ProgramTest):
    def page(self, program):
        source = self.output("--generate", "man", program=program)
        groff = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=400n"]
        done = subprocess.run(groff, input=source, capture_output=True, text=True, check=True)
        self.assertEqual(done.stderr, "")
        return done.stdout

    def assert_describes(self, text, help_text):
        options, examples = help_text.split("Examples:\n")
        for name in re.findall(r"(?<![\w-])--[a-z][\w-]*", options):
            self.assertRegex(text, rf"{name}(?![\w-])")
        for line in examples.splitlines():
            self.assertIn(" ".join(line.split()), " ".join(text.split()))

    def test_dhtnode(self):
        page = self.page("dhtnode")
        self.assert_describes(page, self.output("--help", program="dhtnode"))
        self.assertRegex(page, r"HIVEKAD_PEERS\s+Stands in for --peer\.")

    def test_each_command_of_dhttool(self):
        page, overview = self.page("dhttool"), self.output("--help")
        general, commands, shared = re.split(r"\n(?:COMMANDS|SHARED OPTIONS)\n", page)
        self.assert_describes(general, re.sub(r"(?s)Commands:.*?\n\n", "", overview))
        sections = dict(re.findall(r"(?ms)^   (\w+)\n(.*?)(?=^   \w|\Z)", commands))
        self.assertEqual(list(sections), re.findall(r"(?m)^  (\w+)  ", overview))
        for name, section in sections.items():
            aliases = re.findall(r"--\w+_maddrs", shared)
            elsewhere = " ".join(["--help --version --json --config", *aliases])
            self.assert_describes(section + elsewhere, self.output(name, "--help"))
        self.assertIn("Shared options:", sections["get"])
        self.assertRegex(shared, r"--peer ADDR\s+A node to join through")
        self.assertRegex(sections["fetch"], r"--version N\s+Take this version")

    def test_bad_usage(self):
        self.assert_fails(2, "'tcsh' is not one of man, bash, zsh or fish", "--generate", "tcsh")
        self.assert_fails(2, "--generate needs a value", "--generate")
        self.assert_fails(2, "unknown option '--generate'", "id", "k", "--generate", "man")
        config = self.file("dhtnode.conf", "generate = man")
        self.assert_fails(2, "unknown setting 'generate'", "--config", config, program="dhtnode")


class Completion(ProgramTest):
    # What is typed before a tab, and what the last word is after it.
    CASES = {
        "dhtnode --data-d": "--data-dir",
        "dhtnode --initial_p": "--initial_peers",
        "dhtnode --listen 127.0.0.1:1 --log-level wa": "warning",
        "dhtnode --log-level=wa": "--log-level=warning",
        "dhtnode --reachability au": "auto",
        "dhtnode --config my": "my model.bin",
        "dhtnode --data-dir sta": "state",
        "dhtnode --replicas my": "my",
        "dhttool sto": "store",
        "dhttool --json hol": "holders",
        "dhttool --generate fi": "fish",
        "dhttool store --tt": "--ttl",
        "dhttool get --tt": "--tt",
        "dhttool --peer 127.0.0.1:1 get k --key-as sch": "schema",
        "dhttool --peer=127.0.0.1:1 get k --fir": "--first",
        "dhttool schema my": "my model.bin",
        "dhttool get k --config my": "my model.bin",
        "dhttool run -n 2 -- sha256s": "sha256sum",
    }

    def read_until(self, terminal, pattern):
        seen = ""
        while not (found := re.search(pattern, seen)):
            self.assertTrue(select.select([terminal], [], [], PATIENCE)[0], seen)
            seen += os.read(terminal, 4096).decode(errors="replace")
        return found

    def check(self, shell, file_name, command, setup):
        """Types into a real shell, in which the programs only print their last argument."""
        for folder in ["bin", "completions", "work/state"]:
            (self.folder / folder).mkdir(parents=True)
        self.file("work/my model.bin", "")
        self.file("work/stale", "")
        for program in PROGRAMS:
            script = self.output("--generate", shell, program=program)
            self.file("completions/" + file_name.format(program), script)
            echo = '#!/bin/sh\nfor last; do :; done\necho "<<$last>>"\n'
            self.file(f"bin/{program}", echo).chmod(0o755)

        terminal, inner = pty.openpty()
        self.addCleanup(os.close, terminal)
        process = subprocess.Popen(
            ["setsid", "--ctty", *shlex.split(command)],
            stdin=inner,
            stdout=inner,
            stderr=inner,
            cwd=self.folder / "work",
            env={"PATH": f"{self.folder}/bin:/usr/bin:/bin", "HOME": self.folder, "TERM": "vt100"},
        )
        os.close(inner)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        os.write(terminal, f"{setup}; dhtnode ready\n".encode())
        self.read_until(terminal, "<<ready>>")
        for typed, expected in self.CASES.items():
            os.write(terminal, f"{typed}\t\n".encode())
            last = self.read_until(terminal, "<<(.*)>>")[1]
            with self.subTest(typed):
                self.assertEqual(last.rstrip("/="), expected)

    def test_bash(self):
        self.check("bash", "{}", "bash --norc", "for f in ~/completions/*; do . $f; done")

    def test_zsh(self):
        setup = "fpath=(~/completions $fpath); autoload compinit; compinit -u -D"
        self.check("zsh", "_{}", "zsh --no-rcs", setup)

    def test_fish(self):
        setup = "set -p fish_complete_path ~/completions"
        self.check("fish", "{}.fish", "fish --no-config", setup)


class Service(ProgramTest):
    program = "dhtnode"

    def settings(self, text):
        return self.output("--config", self.file("dhtnode.conf", text), "--check").splitlines()

    def test_each_commented_setting_works(self):
        text = (ROOT / "packaging/dhtnode.conf").read_text()
        as_shipped = self.settings(text)
        self.assertIn("listen = /ip4/127.0.0.1/tcp/4001", as_shipped)

        key = self.folder / "swarm.key"
        self.output("keygen", key, program="dhttool")
        text = re.sub(r"(?m)^#(?=\w)", "", text).replace("/etc/hivekad/swarm.key", str(key))
        changed = {line.split()[0] for line in set(self.settings(text)) - set(as_shipped)}
        # The rest are said to be defaults. --check names max-bytes only once it is given.
        examples = {"announce", "peer", "swarm-key", "admin", "admin-name"}
        self.assertEqual(changed, examples | {"max-bytes"})

    def test_the_unit_is_valid_and_confined(self):
        text = (ROOT / "packaging/hivekad.service").read_text()
        unit = self.file("hivekad.service", text.replace("/usr/bin/dhtnode", f'"{BIN}/dhtnode"'))
        # The threshold is in tenths of systemd's exposure level.
        for check in ["verify --man=no", "security --offline=yes --threshold=12"]:
            command = ["systemd-analyze", *check.split(), unit]
            done = subprocess.run(command, capture_output=True, text=True, env=environment())
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
            # It only warns of a setting that it does not know.
            self.assertNotIn(unit.name, done.stderr)
