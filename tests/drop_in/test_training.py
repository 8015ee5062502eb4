"""Our peers and stock ones train one model with hivemind.Optimizer."""

import json
from pathlib import Path

import pytest
from conftest import programs_under
from daemons import Daemon, wait_until

TRAINER = Path(__file__).with_name("trainer.py")


def wait_for_weights(trainers, expected):
    for trainer in trainers:
        for line in trainer.stdout:
            _, weights = json.loads(line)
            if weights == pytest.approx(expected, abs=0.1):
                break
        else:
            pytest.fail(f"a trainer ended before its weights were {expected}")


def test_training_goes_on_through_a_killed_peer_and_a_late_joiner(start_python):
    def start(feature, target, is_ours):
        launcher = ["-m", "hivekad.hivemind"] if is_ours else []
        trainer = start_python(*launcher, TRAINER, seed.address, feature)
        print(target, file=trainer.stdin, flush=True)
        return trainer

    def has_go_daemon(trainer):
        return any(Path(it).name == "p2pd" for it in programs_under(trainer.pid).values())

    with Daemon() as seed:
        ours, doomed, stock = start(0, 1, True), start(1, 2, True), start(2, 3, False)
        wait_for_weights([ours, doomed, stock], [1, 2, 3, 0])
        assert [has_go_daemon(it) for it in (ours, doomed, stock)] == [False, False, True]

        assert len(programs_under(doomed.pid)) >= 4, "a trainer, its DHT and two averagers"
        doomed.kill()
        wait_until(lambda: not programs_under(doomed.pid), "nothing of the killed trainer is left")

        # Only the others' state can give the newcomer the dead peer's weight.
        late = start(3, 4, True)
        print(-3, file=stock.stdin, flush=True)
        wait_for_weights([ours, stock, late], [1, 2, -3, 4])
