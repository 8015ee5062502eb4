"""A hivemind.Optimizer peer, which knows nothing of hivekad. Usage: trainer.py SEED FEATURE

Its gradients are for one weight only, so it cannot learn the others alone. At each epoch it prints
the epoch and the weights. A line on its input gives its weight a new target.
"""

import json
import select
import sys
import time

import hivemind
import torch


def main(seed, feature):
    dht = hivemind.DHT([seed], start=True, nat_port_map=False, startup_timeout=120)
    weights = torch.zeros(4, requires_grad=True)
    optimizer = hivemind.Optimizer(
        dht=dht,
        run_id="test",
        optimizer=torch.optim.SGD([weights], lr=0.8),
        target_batch_size=60,
        batch_size_per_step=1,
        matchmaking_time=1.5,
        averaging_timeout=10,
        averager_opts={"request_timeout": 1.0},
        tracker_opts={
            "min_refresh_period": 0.2,
            "default_refresh_period": 0.2,
            "metadata_expiration": 5,
        },
    )
    target, epoch = 0.0, None
    deadline = time.monotonic() + 500
    while time.monotonic() < deadline:
        # The wait stands for the work of a real batch.
        if select.select([sys.stdin], [], [], 0.1)[0]:
            target = float(sys.stdin.readline())
        optimizer.zero_grad()
        ((weights[feature] - target) ** 2).backward()
        optimizer.step()
        if optimizer.local_epoch != epoch:
            epoch = optimizer.local_epoch
            print(json.dumps([epoch, weights.tolist()]), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
