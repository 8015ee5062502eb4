"""An origin and its fetchers on equal, slow links. The stress tests and the benchmark share it."""

import filecmp
import json
import random
import select
import struct
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from daemons import BIN, PATIENCE, Daemon, environment
from delay_line import DelayLine

MIB = 2**20
# At twice this rate, two cores cannot keep up with the packets of 24 hosts.
BITS_PER_SECOND = 5e6
ROUND_TRIP = 0.02
# Ethernet's. With the line's usual 9000, a link's buffer would hold only 7 packets at this rate.
MTU = 1500


def random_tensors(size):
    """The bytes of float32 tensors, by name. As in a transformer, a few have most of `size`."""
    choose, tensors, left = random.Random(size), {}, size // 4
    while left:
        most = size // 4 // choose.choice([12, 48, 48, 4000, 4000, 4000])
        count = min(left, choose.randint(most // 2, most))
        tensors[f"layer.{len(tensors):03}"] = choose.randbytes(4 * count)
        left -= count
    return tensors


def write_model(path, tensors, **metadata):
    header, end = {"__metadata__": {"format": "pt"} | metadata}, 0
    for name, data in tensors.items():
        start, end = end, end + len(data)
        header[name] = {"dtype": "F32", "shape": [len(data) // 4], "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(b"".join([struct.pack("<Q", len(text)), text, *tensors.values()]))
    return path


class ModelSwarm(ExitStack):
    """A model's file, and a host each for the seed, the origin and the fetchers."""

    def __init__(self, fetchers, size, bits_per_second=BITS_PER_SECOND):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.tensors = random_tensors(size)
        self.model = write_model(self.folder / "model.safetensors", self.tensors)
        self.size = self.model.stat().st_size
        self.line = self.enter_context(closing(DelayLine(fetchers + 2, ROUND_TRIP, MTU)))
        for host in self.line.machines:
            host.limit(bits_per_second)
        seed_host, self.origin, *self.fetchers = self.line.machines
        for host in self.fetchers:
            self.output(host).parent.mkdir()
        with seed_host:
            self.seed = self.enter_context(Daemon(listen=f"{seed_host.address}:0"))
        # Enough for the origin to send each fetcher a copy of its own.
        self.patience = PATIENCE + fetchers * 8 * size / bits_per_second

    def output(self, host):
        return self.folder / host.address / self.model.name

    def _start(self, host, *arguments):
        command = [BIN / "dhttool", *map(str, arguments), "--json", "--peer", self.seed.address]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with host:
            process = subprocess.Popen(command, env=environment(), text=True, **pipes)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def serve(self, *options):
        """Gives the origin's process once it is ready. `offer` is then what it printed."""
        process = self._start(self.origin, "serve", self.model, *options)
        assert select.select([process.stdout], [], [], PATIENCE)[0], "the origin did not start"
        self.offer = json.loads(process.stdout.readline() or "{}")
        assert "schema_hash" in self.offer, f"{self.offer} {process.stderr.read()}"
        return process

    def fetch(self, host, *options):
        wanted = self.offer["schema_hash"]
        return self._start(host, "fetch", wanted, "--output", self.output(host), *options)

    def finish(self, fetches):
        """Waits for all to succeed, and gives the JSON and the standard error of each."""
        deadline, results = time.monotonic() + self.patience, []
        for process in fetches:
            output, errors = process.communicate(timeout=deadline - time.monotonic())
            assert process.returncode == 0, f"a fetch failed: {output}{errors}"
            results.append((json.loads(output), errors))
        return results

    def check_outputs(self):
        filecmp.clear_cache()
        for host in self.fetchers:
            is_same = filecmp.cmp(self.model, self.output(host), shallow=False)
            assert is_same, f"{host.address} has other bytes than the origin"
