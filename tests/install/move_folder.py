"""A data folder goes back and forth between two builds, whose releases of RocksDB differ.

Usage: move_folder.py BIN BIN
"""

import random
import signal
import sys
import tempfile
from pathlib import Path

import daemons
import hivekad


def new_records(rng, visit):
    """More than a write buffer holds, so that tables and blob files are written besides the log."""
    records = {(f"small-{visit}-{i}", None): rng.randbytes(100) for i in range(2000)}
    records |= {(f"large-{visit}-{i}", None): rng.randbytes(500_000) for i in range(50)}
    records |= {("shared", f"{visit}-{i}"): rng.randbytes(50) for i in range(100)}
    return records


def check(dht, records):
    keys = list({key for key, _ in records})
    found = dict(zip(keys, dht.get_many(keys, latest=True), strict=True))
    for (key, subkey), value in records.items():
        held = found[key] and found[key].value
        assert held and (held[subkey].value if subkey else held) == value, (key, subkey)


def travel(builds, folder):
    rng, records, peer_ids = random.Random(1), {}, set()
    # Each build follows both a crash and a clean stop of the other.
    stops = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGTERM, signal.SIGTERM]
    for visit, stop in enumerate(stops):
        daemons.BIN = builds[visit % 2]
        with daemons.Daemon("--data-dir", folder) as node:
            with hivekad.DHT([node.address], client_mode=True) as dht:
                check(dht, records)
                added = new_records(rng, visit)
                for (key, subkey), value in added.items():
                    assert dht.store(key, value, ttl=3600, subkey=subkey)
                records |= added
            peer_ids.add(node.peer_id)
            node.stop(stop)
            assert "lost" not in node.log, node.log
    assert len(peer_ids) == 1
    assert {".sst", ".blob", ".log"} <= {file.suffix for file in folder.rglob("*")}
    return len(records)


builds = [Path(argument) for argument in sys.argv[1:]]
for order in (builds, builds[::-1]):
    with tempfile.TemporaryDirectory() as folder:
        print(f"{travel(order, Path(folder))} records moved, in a folder made by {order[0]}")
