"""Runs the programs to their end, and checks what every run must keep to."""

import json
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from daemons import BIN, PATIENCE, Daemon, environment, wait_until


def run(program, *arguments, env=None, input=b"", **options):
    """Output is decoded here, since text mode would change its line ends."""
    words = [word if isinstance(word, bytes) else str(word) for word in arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    done = subprocess.run(
        [BIN / program, *words], input=input, env=environment(env), timeout=PATIENCE, **options
    )
    done.stdout = (done.stdout or b"").decode()
    done.stderr = (done.stderr or b"").decode()
    return done


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def wait_for_swarm(daemons):
    """Waits until a lookup through any of the daemons meets all of them."""

    def sees_all(daemon):
        done = run("dhttool", "holders", "any", "--json", "--peer", daemon.address)
        holders = strict_json(done.stdout).get("holders", [])
        met = {holder["peer_id"] for holder in holders if holder["state"] != "failed"}
        return met >= {other.peer_id for other in daemons}

    wait_until(lambda: all(map(sees_all, daemons)), "the nodes have met")


class ProgramTest(unittest.TestCase):
    program = "dhttool"
    env = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def daemon(self, *arguments, **options):
        daemon = Daemon(*arguments, **options)
        self.addCleanup(daemon.close)
        return daemon

    def port(self, listening):
        """A socket and its HOST:PORT. It refuses connections, or takes them and never speaks."""
        held = socket.socket()
        self.addCleanup(held.close)
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        return held, f"127.0.0.1:{held.getsockname()[1]}"

    def call(self, *arguments, program=None, **options):
        return run(program or self.program, *arguments, **({"env": self.env} | options))

    def output(self, *arguments, **options):
        done = self.call(*arguments, **options)
        self.assertEqual((done.returncode, done.stderr), (0, ""), arguments)
        return done.stdout

    def document(self, *arguments, status=0, **options):
        done = self.call("--json", *arguments, program="dhttool", **options)
        self.assertEqual(done.returncode, status, done.stderr)
        return strict_json(done.stdout)

    def assert_fails(self, status, text, *arguments, **options):
        """The program prints nothing but one safe line, which has `text` in it."""
        done = self.call(*arguments, **options)
        self.assertEqual((done.returncode, done.stdout), (status, ""), (arguments, done.stderr))
        self.assertRegex(done.stderr, r"\Adht(node|tool): [^\x00-\x1f\x7f-\x9f]+\n\Z")
        self.assertIn(text, done.stderr)

    def assert_seed_fails(self, seed, place, step):
        """Both programs name the seed, whose HOST:PORT is `place`, and the step that failed."""
        node = self.daemon("--peer", seed)
        done = self.call("get", "k", "--peer", seed, program="dhttool")
        self.assertEqual(done.returncode, 3, done.stderr)
        wait_until(lambda: "cannot join" in node.log, "the daemon has said why")
        for text in [done.stderr, node.log]:
            self.assertIn("/ip4/{}/tcp/{}".format(*place.split(":")), text)
            self.assertIn(step, text)
