"""One hivemind averager loads another's state of 25 million floats."""

import time

import hivemind
import torch
from subjects import require
from usage import cpu_seconds, report


def main() -> None:
    generator = torch.Generator().manual_seed(1)
    state = [torch.randn(6_250_000, generator=generator) for _ in range(4)]
    seed = hivemind.DHT(start=True, nat_port_map=False)
    other = hivemind.DHT(seed.get_visible_maddrs(), start=True, nat_port_map=False)
    donor = hivemind.DecentralizedAverager(state, seed, prefix="state", start=True)
    empty = [torch.zeros_like(tensor) for tensor in state]
    loader = hivemind.DecentralizedAverager(
        empty, other, prefix="state", allow_state_sharing=False, start=True
    )
    # The donor announces itself in the background.
    while loader.load_state_from_peers() is None:
        time.sleep(0.1)

    times, cpu = [], cpu_seconds()
    for _ in range(5):
        start = time.perf_counter()
        _, tensors = loader.load_state_from_peers()
        times.append(time.perf_counter() - start)
    report("State", times, cpu_seconds() - cpu)
    require(all(map(torch.equal, tensors, state)))
    for process in loader, donor, other, seed:
        process.shutdown()


if __name__ == "__main__":
    main()
