"""Stock peers average and train with dhtnode as their only seed.

Each test runs twice. When the stock peers hold no records, everything that they tell each other
through the DHT goes through us.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import hivemind
import pytest
import torch
from conftest import DEADLINE
from swarm_calls import NO_CACHE

HOLDING_NOTHING = {"client_mode": True, **NO_CACHE}


@pytest.mark.parametrize("options", [{}, HOLDING_NOTHING], ids=["normal", "holding-nothing"])
def test_four_averagers_reach_the_true_mean(dhtnode, stock_dht, options):
    seed = dhtnode()
    generator = torch.Generator().manual_seed(1)
    tensors = [torch.randn(1000, generator=generator) for _ in range(4)]
    mean = torch.stack(tensors).mean(dim=0)
    peers = [stock_dht(seed.address, **options) for _ in tensors]
    averagers = [
        hivemind.averaging.DecentralizedAverager(
            [tensor.clone()],
            dht=peer,
            prefix="test",
            target_group_size=4,
            min_group_size=4,
            client_mode=False,
            start=False,
        )
        for tensor, peer in zip(tensors, peers, strict=True)
    ]
    try:
        for averager in averagers:
            averager.run_in_background(timeout=DEADLINE)
        steps = [averager.step(wait=False, timeout=DEADLINE) for averager in averagers]
        for step, averager in zip(steps, averagers, strict=True):
            assert len(step.result(DEADLINE)) == 4
            with averager.get_tensors() as averaged:
                assert torch.allclose(averaged[0], mean, atol=1e-6)
    finally:
        for averager in averagers:
            averager.shutdown()


@pytest.mark.parametrize("mode", ["normal", "holding-nothing"])
def test_optimizers_train_one_model_together(dhtnode, mode):
    command = [sys.executable, Path(__file__).with_name("trainer.py"), dhtnode().address]
    # Each is a process group of its own, since hivemind forks.
    trainers = [
        subprocess.Popen([*command, rank, mode], stdout=subprocess.PIPE, start_new_session=True)
        for rank in ["0", "1"]
    ]
    try:
        assert [trainer.stdout.readline() for trainer in trainers] == [b"learned\n"] * 2
    finally:
        for trainer in trainers:
            with trainer:
                os.killpg(trainer.pid, signal.SIGKILL)
