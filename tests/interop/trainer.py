"""A stock hivemind.Optimizer peer. It prints "learned" once its weights are right, and trains on.

It sees only its own feature, so it cannot learn the other weight alone.
Usage: trainer.py SEED RANK normal|holding-nothing
"""

import sys
import time

import hivemind
import torch
from swarm_calls import NO_CACHE

TRUTH = torch.tensor([2.0, -3.0])


async def keep_no_records(_, node):
    # Client mode would do it too, but Optimizer would then accept no connections either.
    node.protocol.storage.maxsize = 0


def main(seed, rank, mode):
    holds_nothing = mode == "holding-nothing"
    dht = hivemind.DHT(
        [seed], start=True, nat_port_map=False, **(NO_CACHE if holds_nothing else {})
    )
    if holds_nothing:
        dht.run_coroutine(keep_no_records)

    weights = torch.zeros(2, requires_grad=True)
    optimizer = hivemind.Optimizer(
        dht=dht,
        run_id="test",
        optimizer=torch.optim.SGD([weights], lr=0.6),
        target_batch_size=40,
        batch_size_per_step=1,
        matchmaking_time=1.5,
        averaging_timeout=10,
        averager_opts={"request_timeout": 1.0, "target_group_size": 2},
        tracker_opts={"min_refresh_period": 0.2, "default_refresh_period": 0.2},
    )
    deadline = time.monotonic() + 120
    learned = False
    while time.monotonic() < deadline:
        optimizer.zero_grad()
        ((weights[rank] - TRUTH[rank]) ** 2).backward()
        optimizer.step()
        if not learned and torch.allclose(weights, TRUTH, atol=0.1):
            learned = True
            print("learned", flush=True)
        time.sleep(0.1)  # stands for the work of a real batch
    print(weights, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
