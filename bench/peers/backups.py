"""Importing a backup into a data folder, and exporting it again. Usage: backups.py DHTTOOL

The floor is `dhttool import --check`, which reads the same file, verifies its checksums and decodes
its records, but stores nothing.
"""

import hashlib
import json
import random
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgpack
from beside import report_beside

REPEATS = 3
BLOCK_RECORDS = 1000
# The number of keys, the subkeys of each (0 for a plain value), and the bytes of each value.
SHAPES = {
    "500,000 small records": (500_000, 0, 100),
    "200 keys of 1,000 subkeys": (200, 1000, 100),
    "2,000 records of 50 kB": (2000, 0, 50_000),
}


def records_of(keys: int, subkeys: int, size: int) -> Iterator[list[Any]]:
    """In the order of an export, with expirations that are spread over an hour."""
    dice = random.Random(keys)
    soonest = time.time() + 3600
    for key in sorted(dice.randbytes(20) for _ in range(keys)):
        for subkey in range(subkeys) if subkeys else [None]:
            value = msgpack.packb(dice.randbytes(size))
            yield [key, msgpack.packb(subkey), value, soonest + 3600 * dice.random()]


def write_backup(path: Path, records: list[list[Any]]) -> None:
    starts = range(0, len(records), BLOCK_RECORDS)
    blocks = [records[start : start + BLOCK_RECORDS] for start in starts]
    checksum = b""
    with path.open("wb") as file:
        file.write(msgpack.packb("hivekad-records") + msgpack.packb(2))
        for block in {"node_id": "0" * 40, "time": time.time()}, *blocks, {"records": len(records)}:
            content = msgpack.packb(block)
            checksum = hashlib.sha256(checksum + content).digest()
            file.write(struct.pack(">BI", 0xC6, len(content)) + content + msgpack.packb(checksum))


def read_backup(path: Path) -> list[list[Any]]:
    with path.open("rb") as file:
        # Without the name, the format, the checksums, and the first and the last block.
        blocks = list(msgpack.Unpacker(file))[4:-2:2]
    return [record for block in blocks for record in msgpack.unpackb(block)]


def measure(dhttool: str, shape: str, folder: Path) -> None:
    records = list(records_of(*SHAPES[shape]))
    backup = folder / "backup"
    write_backup(backup, records)

    def run(count: str, *words: object) -> float:
        start = time.perf_counter()
        output = subprocess.check_output([dhttool, "--json", *map(str, words)])
        seconds = time.perf_counter() - start
        assert json.loads(output)[count] == len(records)
        return seconds

    # What is timed is a file that export wrote, with its size of block.
    run("imported", "import", backup, "--data-dir", folder / "origin")
    export = run("records", "export", backup, "--data-dir", folder / "origin")
    floor = statistics.median(run("live", "import", backup, "--check") for _ in range(REPEATS))
    importing = ("imported", "import", backup, "--data-dir", folder / "state")
    # The second import has to compare each record with the one that is there.
    times = {"`import`": run(*importing), "A second `import`": run(*importing), "`export`": export}
    run("records", "export", backup, "--data-dir", folder / "state")
    assert read_backup(backup) == records
    for work, seconds in times.items():
        report_beside(f"{work} of {shape}", seconds, "`import --check`", floor)


if __name__ == "__main__":
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(sys.argv[1], shape, Path(scratch))
