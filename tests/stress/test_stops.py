"""Programs that are asked to stop: daemons with the only copies of records, and containers."""

import itertools
import os
import signal
import subprocess
import time
from pathlib import Path

from daemons import BIN, PATIENCE, wait_until
from delay_line import DelayLine
from programs import ProgramTest, wait_for_swarm
from rig import VALUE_BYTES, StressTest

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Shrinking(StressTest):
    def stop_eight_of_ten(self, in_turn):
        line = DelayLine(10, round_trip=0.1, mtu=60_000)
        self.addCleanup(line.close)
        nodes = []
        for machine, address in zip(line.machines, line.addresses, strict=True):
            with machine:
                seed = ["--peer", nodes[0].address] if nodes else []
                nodes.append(self.daemon(*seed, listen=f"{address}:0"))
        wait_until(lambda: all("in a swarm" in node.log for node in nodes), "all have joined")
        with line.machines[0]:
            # Five copies of each make 10,000 for a node.
            keys = self.finish(
                self.start("load", "write", nodes[0], "k", 20_000, VALUE_BYTES, 5000)
            )
            start = time.monotonic()
            for node in nodes[2:]:
                node.process.terminate()
                if in_turn:
                    node.process.wait(PATIENCE)
            self.assertEqual([node.process.wait(PATIENCE) for node in nodes[2:]], [0] * 8)
            self.report(f"all had left after {time.monotonic() - start:.1f} s")
            self.assertEqual(self.missing(nodes[0], keys), [])

    def test_together(self):
        self.stop_eight_of_ten(in_turn=False)

    def test_in_turn(self):
        self.stop_eight_of_ten(in_turn=True)


class CutShort(StressTest):
    def leaver(self, *arguments):
        """It has 50 records, and its only peer has no room for them."""
        full = self.daemon("--max-bytes", "1")
        node = self.daemon("--peer", full.address, *arguments)
        wait_for_swarm([full, node])
        self.write(node, "k", 50)
        return node

    def test_by_the_timeout(self):
        node = self.leaver("--stop-timeout", "300ms")
        self.assertEqual(node.stop(), 4)
        self.assertIn("50 records", node.log.splitlines()[-1])

    def test_by_a_second_signal(self):
        node = self.leaver("--stop-timeout", "1h")
        node.process.terminate()
        wait_until(lambda: "stopping" in node.log, "it has begun")
        self.assertEqual(node.stop(signal.SIGINT), 4)
        self.assertIn("50 records", node.log.splitlines()[-1])


class AsAContainersFirstProcess(ProgramTest):
    def test_every_command_that_waits_stops_at_a_signal(self):
        daemon = self.daemon()
        peer = ("--peer", daemon.address)
        _, nobody = self.port(listening=False)
        commands = [
            ("dhtnode", "--listen", "127.0.0.1:0", *peer),
            ("dhttool", "watch", "k", *peer),
            ("dhttool", "listen", "topic", *peer),
            ("dhttool", "barrier", "b", "--rank", "0", "--size", "2", *peer),
            ("dhttool", "run", "-n", "1", *peer, "sleep", "600"),
            ("dhttool", "run", "-n", "1", "--peer", nobody, "true"),
            (
                "dhttool",
                "run",
                "-n",
                "1",
                "--job",
                "j",
                "--size",
                "2",
                "--restart-all",
                *peer,
                "true",
            ),
        ]
        for number, (program, *arguments) in itertools.product(
            (signal.SIGTERM, signal.SIGINT), commands
        ):
            container = ["unshare", "--pid", "--fork", "--kill-child", BIN / program, *arguments]
            with self.subTest(arguments), subprocess.Popen(container, **QUIET) as outer:
                try:
                    os.kill(first_process_of(outer), number)
                    self.assertEqual(
                        outer.wait(PATIENCE), 0 if program == "dhtnode" else 128 + number
                    )
                finally:
                    outer.kill()


def first_process_of(outer):
    """Waits until it has started a thread, which shows that it is past its first lines."""
    children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
    wait_until(children.read_text, "it has forked")
    process = int(children.read_text())
    wait_until(lambda: len(os.listdir(f"/proc/{process}/task")) > 1, "it has started")
    return process
