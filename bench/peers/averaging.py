"""Times rounds of averaging among four peers, each in processes of its own.

Usage: averaging.py SUBJECT [WORK...]
  hivemind    Stock hivemind
  installed   hivemind under hivekad.hivemind.install()
  allreduce   hivemind with only our all-reduce, on the Go daemon
  group       hivekad.Group
  gloo        torch.distributed, which does not encrypt

hivemind's rounds include its matchmaking.
"""

import contextlib
import importlib
import logging
import sys
import time
from typing import Any, NamedTuple

import torch
from remote import Remote
from usage import cpu_seconds, report

PEERS = 4
TENSORS = 4
WARM_UP_ROUNDS = 2


class Work(NamedTuple):
    floats: int
    is_compressed: bool
    rounds: int


WORKS = {
    "Large": Work(25_000_000, False, 5),
    "Float16": Work(25_000_000, True, 5),
    "Small": Work(10_000, False, 20),
}


class Peer:
    def start(self, rank: int, seed: Any) -> Any:
        """Returns what the other peers need to find rank 0."""
        raise NotImplementedError

    def prepare(self, name: str) -> None:
        # Idle threads of torch spin, which would count against hivemind.
        torch.set_num_threads(1)
        self.tensors = [torch.empty(WORKS[name].floats // TENSORS) for _ in range(TENSORS)]

    def noise(self, rank: int) -> torch.Tensor:
        return torch.rand(len(self.tensors[0]), generator=torch.Generator().manual_seed(rank))

    def fill(self, rank: int) -> None:
        noise = self.noise(rank)
        for tensor in self.tensors:
            tensor.copy_(noise)

    def average(self) -> None:
        raise NotImplementedError

    def error(self) -> float:
        mean = sum(self.noise(rank) for rank in range(PEERS)) / PEERS
        return max(float((tensor - mean).abs().max()) for tensor in self.tensors)

    def close(self) -> None:
        raise NotImplementedError


class Hivemind(Peer):
    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.averager: Any = None

    def start(self, rank: int, seed: Any) -> Any:
        if self.subject == "installed":
            importlib.import_module("hivekad.hivemind").install()
        if self.subject == "allreduce":
            importlib.import_module("hivekad.hivemind._averaging").patch()
        self.hivemind = importlib.import_module("hivemind")
        self.dht = self.hivemind.DHT(seed, start=True, nat_port_map=False)
        return [str(address) for address in self.dht.get_visible_maddrs()]

    def prepare(self, name: str) -> None:
        super().prepare(name)
        if self.averager is not None:
            self.averager.shutdown()
        codec = "Float16Compression" if WORKS[name].is_compressed else "NoCompression"
        self.averager = self.hivemind.DecentralizedAverager(
            self.tensors,
            self.dht,
            prefix=name,
            target_group_size=PEERS,
            min_group_size=PEERS,
            compression=getattr(self.hivemind.compression, codec)(),
            start=True,
        )

    def average(self) -> None:
        self.averager.step(timeout=60)

    def close(self) -> None:
        self.averager.shutdown()
        self.dht.shutdown()


class Group(Peer):
    def start(self, rank: int, seed: Any) -> Any:
        self.hivekad = importlib.import_module("hivekad")
        self.dht = self.hivekad.DHT(seed or [])
        self.group = self.hivekad.Group(self.dht, "bench", PEERS)
        return [str(address) for address in self.dht.get_visible_maddrs()]

    def prepare(self, name: str) -> None:
        super().prepare(name)
        self.compression = self.hivekad.Compression[
            "FLOAT16" if WORKS[name].is_compressed else "NONE"
        ]
        self.group.join()

    def average(self) -> None:
        self.group.average(self.tensors, compression=self.compression)

    def close(self) -> None:
        logging.disable(logging.WARNING)  # The last peers would report that the others have gone.
        self.dht.shutdown()


class Gloo(Peer):
    def start(self, rank: int, seed: Any) -> Any:
        self.rank = rank
        self.store = torch.distributed.TCPStore(
            "127.0.0.1", seed or 0, is_master=rank == 0, wait_for_workers=False
        )
        return self.store.port

    def prepare(self, name: str) -> None:
        super().prepare(name)
        if not torch.distributed.is_initialized():
            torch.distributed.init_process_group(
                "gloo", store=self.store, rank=self.rank, world_size=PEERS
            )

    def average(self) -> None:
        for tensor in self.tensors:
            torch.distributed.all_reduce(tensor)
            tensor /= PEERS

    def close(self) -> None:
        torch.distributed.destroy_process_group()


def on_all(peers: list[Remote], method: str, *arguments: Any) -> list[Any]:
    return [wait() for wait in [peer.start(method, *arguments) for peer in peers]]


def measure(peers: list[Remote], name: str) -> None:
    on_all(peers, "prepare", name)
    times, cpus = [], []
    for _ in range(WARM_UP_ROUNDS + WORKS[name].rounds):
        for rank, peer in enumerate(peers):
            peer.call("fill", rank)
        cpu, start = cpu_seconds(), time.perf_counter()
        on_all(peers, "average")
        times.append(time.perf_counter() - start)
        cpus.append(cpu_seconds() - cpu)
    error = max(on_all(peers, "error"))
    assert error < (2e-3 if WORKS[name].is_compressed else 1e-6), f"the mean is off by {error}"
    report(name, times[WARM_UP_ROUNDS:], sum(cpus[WARM_UP_ROUNDS:]))


def main(subject: str, *names: str) -> None:
    others = {"group": Group, "gloo": Gloo}
    if subject not in ("hivemind", "installed", "allreduce", *others):
        sys.exit(__doc__)
    peer = others[subject]() if subject in others else Hivemind(subject)
    peers = [Remote(contextlib.nullcontext(), peer) for _ in range(PEERS)]
    try:
        seed = peers[0].call("start", 0, None)
        for rank in range(1, PEERS):
            peers[rank].call("start", rank, seed)
        for name in names or WORKS:
            # gloo has no compression.
            if subject != "gloo" or not WORKS[name].is_compressed:
                measure(peers, name)
    finally:
        for it in peers:
            it.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
