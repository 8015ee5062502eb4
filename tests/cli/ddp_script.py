"""An ordinary DDP script, which knows nothing of hivekad. It trains until FOLDER/stop appears.

Usage: ddp_script.py FOLDER LOG. Each step adds "TIME STEP RANK WORLD_SIZE LOSS" to the log.
"""

import os
import sys
import time
from pathlib import Path

import torch
from torch import distributed

folder, log = Path(sys.argv[1]), Path(sys.argv[2])
distributed.init_process_group("gloo")
rank, size = distributed.get_rank(), distributed.get_world_size()
model, step = torch.nn.Linear(8, 1), 0
if (folder / "checkpoint").exists():
    step, weights = torch.load(folder / "checkpoint")
    model.load_state_dict(weights)
parallel = torch.nn.parallel.DistributedDataParallel(model)

stop = torch.zeros(1)
while not stop:
    step += 1
    inputs = torch.randn(16, 8, generator=torch.Generator().manual_seed(step * size + rank))
    loss = (parallel(inputs) - inputs.sum(dim=1, keepdim=True)).square().mean()
    model.zero_grad()
    loss.backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.05 * parameter.grad
    if rank == 0:
        torch.save((step, model.state_dict()), folder / f"draft-{os.getpid()}")
        os.replace(folder / f"draft-{os.getpid()}", folder / "checkpoint")
    stop += (folder / "stop").exists()
    distributed.all_reduce(stop)
    with log.open("a") as lines:
        print(time.monotonic(), step, rank, size, loss.item(), file=lines)
    time.sleep(0.05)  # Stands for a step's real work, and leaves the cores to the other hosts.
distributed.destroy_process_group()
