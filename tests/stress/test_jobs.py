"""Barriers, registries and events between real processes, with nodes killed and links cut."""

import os
import signal
import time
from types import SimpleNamespace

from daemons import PATIENCE
from namespaces import Machine, ip
from programs import wait_for_swarm
from rig import StressTest

OUTAGE_SECONDS = float(os.environ.get("HIVEKAD_OUTAGE_SECONDS", 3))
# Of 1 MiB each, in the senders' buffers.
BUFFERED_EVENTS = 127


def nudge(process):
    process.stdin.write("\n")
    process.stdin.flush()


def give_up(*_):
    raise AssertionError("gave up waiting for a line")


def line_of(process):
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(3 * PATIENCE)
    line = process.stdout.readline()
    signal.alarm(0)
    return line.strip() or process.stderr.read()


class Jobs(StressTest):
    def member(self, role, seed, *arguments):
        return self.start("member", role, SimpleNamespace(address=seed), *arguments)

    def test_nobody_leaves_early_however_the_ranks_have_joined(self):
        shapes = {
            "star": lambda earlier: earlier[:1],
            "mesh": list,
            "chain": lambda earlier: earlier[-1:],
        }
        for shape, seeds_among in shapes.items():
            with self.subTest(shape):
                ranks, addresses = [], []
                for rank in range(4):
                    ranks.append(
                        self.member("steps", ",".join(seeds_among(addresses)) or "-", rank, 4, 10)
                    )
                    addresses.append(line_of(ranks[-1]))
                for rank in ranks:
                    nudge(rank)
                times = [list(map(int, self.finish(rank))) for rank in ranks]
                self.assertEqual([len(each) for each in times], [40] * 4)
                for entered in range(0, 40, 2):
                    self.assertLess(
                        max(each[entered] for each in times),
                        min(each[entered + 1] for each in times),
                    )

    def test_a_registry_outlives_its_seed_and_its_holders(self):
        seed = self.daemon()
        daemons = [seed] + [self.daemon("--peer", seed.address) for _ in range(5)]
        wait_for_swarm(daemons)
        members = [self.member("registry", seed.address, rank, 3) for rank in range(3)]
        self.assertEqual([line_of(member) for member in members], ["joined"] * 3)
        for member in members:
            daemons.pop(0).stop(signal.SIGKILL)
            nudge(member)
        self.assertEqual(
            [line_of(member) for member in members], ["host:1 2", "host:2 0", "host:0 1"]
        )
        daemons.pop(0).stop(signal.SIGKILL)
        nudge(members[0])
        self.assertEqual([self.finish(member) for member in members], [[]] * 3)

    def test_events_resume_after_a_link_is_cut(self):
        west, east = Machine(), Machine()
        with west:
            ip(f"link add wire type veth peer name wire netns {east.path}")
            ip("address add 10.9.0.1/24 dev wire", "link set wire up")
            seed = self.daemon(listen="10.9.0.1:0").address
            first = self.member("relay", seed, "10.9.0.1", "-", "to middle")
            last = self.member("relay", seed, "10.9.0.1", "to last", "-")
        with east:
            ip("address add 10.9.0.2/24 dev wire", "link set wire up")
            middle = self.member("relay", seed, "10.9.0.2", "to middle", "to last")
        self.assertEqual(line_of(first), "ready")

        def send_for(seconds):
            count = round(10 * seconds)
            for _ in range(count):
                nudge(first)
                time.sleep(0.1)
            return count

        sent = send_for(0.5)
        with east:
            ip("link set wire down")
            sent += send_for(OUTAGE_SECONDS)
            ip("link set wire up")
        healed = time.monotonic()
        sent += send_for(0.5)

        def numbers_at(process):
            events = [tuple(map(int, line_of(process).split()))]
            while events[-1][0] < sent - 1:
                events.append(tuple(map(int, line_of(process).split())))
            return events

        at_middle, at_last = numbers_at(middle), numbers_at(last)
        expected = 0
        for number, missed in at_middle:
            self.assertEqual(number, expected + missed)
            expected = number + 1
        self.assertGreaterEqual(len(at_middle), min(sent, BUFFERED_EVENTS))
        self.assertEqual(at_last, [(number, 0) for number, _ in at_middle])
        seconds = time.monotonic() - healed
        self.report(f"{len(at_last)} of {sent} events, {seconds:.1f} s after the link came back")
