"""Fetches a 2 GB model from two holders, and checks the memory of all three. It needs 4 GB of disk.

It is too slow for ctest, so `scripts/check.sh model` runs it.
"""

import contextlib
import filecmp
import json
import random
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from daemons import BIN, Daemon, environment

TENSORS, ROWS, COLUMNS = 100, 5000, 1000  # of float32
LIMIT_MB = 200


def write_model(path):
    size = 4 * ROWS * COLUMNS
    header = {"__metadata__": {"format": "pt"}}
    for i in range(TENSORS):
        offsets = [i * size, (i + 1) * size]
        header[f"layer.{i:03}"] = {
            "dtype": "F32",
            "shape": [ROWS, COLUMNS],
            "data_offsets": offsets,
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    noise = random.Random(0).randbytes(size + TENSORS)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for i in range(TENSORS):
            file.write(noise[i : i + size])


def peak_mb(process):
    """The kernel's peak of all resident memory, which is more than the private part."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6 if "VmHWM:" in status else 0


def main():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BIN.parent)))
        model, copy = folder / "model.safetensors", folder / "copy.safetensors"
        write_model(model)
        seed = stack.enter_context(Daemon())

        def start(*arguments):
            command = [BIN / "dhttool", *arguments, "--peer", seed.address]
            process = subprocess.Popen(
                command, env=environment(), stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        holders = [start("serve", model, "--listen", "127.0.0.1:0") for _ in range(2)]
        (schema_hash,) = {holder.stdout.readline().strip() for holder in holders}
        began = time.monotonic()
        fetcher, peak = start("fetch", schema_hash, "--output", copy), 0
        while fetcher.poll() is None:
            peak = max(peak, peak_mb(fetcher))
            time.sleep(0.01)
        print(f"{fetcher.stdout.read()}took {time.monotonic() - began:.1f} s")
        peaks = [peak, *map(peak_mb, holders)]
        print("peak resident MB: fetcher {:.0f}, holders {:.0f} and {:.0f}".format(*peaks))
        if fetcher.returncode != 0 or not filecmp.cmp(model, copy, shallow=False):
            sys.exit("the model did not arrive whole")
        if not all(0 < it < LIMIT_MB for it in peaks):
            sys.exit(f"each must be under {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
