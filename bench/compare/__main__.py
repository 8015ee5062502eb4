"""The parts of scripts/bench.sh.

Usage: compare BUILD HIVEKAD HIVEMIND OPENDHT DASK LIBTORRENT PART...
"""

import itertools
import math
import os
import platform
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import barriers
import chart
from features import features
from runs import Figure, Places, Results, Rounds, Run, alternate, program, script
from tables import PAGE, Unit, comparison, costs, duration, number, publish, rate, table, times

OURS, ON_DISK = "hivekad", "hivekad, RocksDB"
CALLS: dict[str, tuple[str, Unit]] = {
    "Store": ("A store", duration),
    "Read": ("A latest read", duration),
    "StoreInFlight": ("Stores, 64 in flight", rate()),
    "ReadInFlight": ("Reads, 64 in flight", rate()),
}
BATCHES: dict[str, tuple[str, Unit]] = {
    "StoreBatch": ("`store_many`", rate(64, " keys")),
    "ReadBatch": ("`get_many`", rate(64, " keys")),
}


def swarm(places: Places, name: str, subject: str, works: list[str], nodes: int = 16) -> Run:
    return program(places, name, {work: f"{work}/{subject}/nodes:{nodes}" for work in works})


def python(places: Places) -> None:
    subjects = {
        OURS: script(places.hivekad, "swarm.py", "memory", "calls"),
        ON_DISK: script(places.hivekad, "swarm.py", "disk", "calls"),
        "OpenDHT": script(places.opendht, "swarm.py", "opendht", "calls"),
        "hivemind": script(places.hivemind, "swarm.py", "hivemind", "calls"),
    }
    results = alternate(subjects | {"Floor": swarm(places, "swarm_floor", "floor", list(CALLS))})
    publish("python", comparison(results, CALLS))
    titles = {
        "Store": "Stores a second, one at a time",
        "Read": "Latest reads a second, one at a time",
        "StoreInFlight": "Stores a second, 64 in flight",
        "ReadInFlight": "Latest reads a second, 64 in flight",
    }
    chart.draw(PAGE.with_name("performance.svg"), results, titles, list(subjects))


def cpp(places: Places) -> None:
    for nodes in 16, 64:
        subjects = {
            OURS: swarm(places, "swarm", "memory", list(CALLS), nodes),
            ON_DISK: swarm(places, "swarm", "disk", list(CALLS), nodes),
            "OpenDHT": swarm(places, "opendht", "opendht", list(CALLS), nodes),
            "Floor": swarm(places, "swarm_floor", "floor", list(CALLS), nodes),
        }
        if nodes == 64:
            subjects["hivekad, all have met"] = swarm(
                places, "swarm", "introduced", list(CALLS), nodes
            )
        publish(f"cpp{nodes}", comparison(alternate(subjects), CALLS))


def batches(places: Places) -> None:
    subjects = {
        OURS: script(places.hivekad, "swarm.py", "memory", "batches"),
        ON_DISK: script(places.hivekad, "swarm.py", "disk", "batches"),
        "hivemind": script(places.hivemind, "swarm.py", "hivemind", "batches"),
        "Floor": swarm(places, "swarm_floor", "floor", list(BATCHES)),
    }
    publish("batches", comparison(alternate(subjects), BATCHES))


def store(places: Places) -> None:
    def ours(disk: int) -> Run:
        puts = {str(batch): f"store_put/disk:{disk}/batch:{batch}" for batch in (1, 64)}
        return program(places, "store", puts | {"read": f"store_read/disk:{disk}"})

    bare = {"1": "bare_put/batch:1", "64": "bare_put/batch:64", "read": "bare_read"}
    subjects = {ON_DISK: ours(1), "In memory": ours(0), "Floor": program(places, "store", bare)}
    works = {"1": "A put of one record", "64": "A put of 64", "read": "A read"}
    publish(
        "store",
        comparison(alternate(subjects), {work: (title, duration) for work, title in works.items()}),
    )


def run_seed(places: Places, work: str, is_stock: bool = False) -> dict[str, Figure]:
    with tempfile.TemporaryDirectory() as folder:
        ours = places.build / "bin/dhtnode", "--listen", "127.0.0.1:0", "--data-dir", folder
        stock = Path(places.hivemind).with_name("hivemind-dht")
        command = (stock, "--host_maddrs", "/ip4/127.0.0.1/tcp/0") if is_stock else ours
        return dict(script(sys.executable, "seed.py", places.build, work, *command)())


def seed(places: Places) -> None:
    def measure(work: str) -> dict[str, Rounds]:
        runs: dict[str, Run] = {
            "`dhtnode`": partial(run_seed, places, work),
            "`hivemind-dht`": partial(run_seed, places, work, True),
        }
        return alternate(runs)[work]

    def row(title: str, subjects: dict[str, Rounds], name: str, unit: Unit) -> list[str]:
        ours, stock = subjects.values()
        cells = [f"{unit(it.median(name))} ±{it.spread(name):.0%}" for it in (ours, stock)]
        return [title, cells[0], f"{cells[1]}, **{times(stock.median(name) / ours.median(name))}**"]

    finds, idle = measure("finds"), measure("idle")
    rows = [
        row("Finds for each second of its CPU", finds, "cpu", lambda cpu: number(1 / cpu)),
        row("Finds", finds, "seconds", rate()),
        row("Their 99th percentile", finds, "p99", duration),
        row("From its start until it is ready", idle, "seconds", duration),
        row("Resident, when idle", idle, "mib", lambda mib: f"{number(mib)} MiB"),
    ]
    publish("seed", table(["", *finds], rows))


def frozen(places: Places) -> None:
    subjects = {
        OURS: script(places.hivekad, "frozen.py", "memory"),
        "hivemind": script(places.hivemind, "frozen.py", "hivemind"),
    }
    publish("frozen", comparison(alternate(subjects), {"Read": CALLS["Read"]}))


def far(places: Places) -> None:
    titles = {
        "Store": "A store",
        "Read": "A latest read",
        "Miss": "A missing key",
        "Cold": "A client's start and first read",
    }
    pythons = {OURS: places.hivekad, "OpenDHT": places.opendht, "hivemind": places.hivemind}
    kinds = {OURS: "memory", "OpenDHT": "opendht", "hivemind": "hivemind"}

    def trips(seconds: float) -> str:
        return "failed" if math.isinf(seconds) else f"{seconds / 0.1:.1f}"

    rows = []
    losses = 0, 0.02
    for nodes in 8, 64:
        subjects = {it: script(pythons[it], "far.py", kinds[it], nodes, *losses) for it in kinds}
        results = alternate(subjects, rounds=1)
        for loss, (work, title) in itertools.product(losses, titles.items()):
            figures = [results[f"{work} {loss}"][subject][0] for subject in subjects]
            if math.isinf(figures[0]["p99"]):
                raise RuntimeError(f"hivekad failed among {nodes} nodes: {work}, loss {loss}")
            cells = [f"{trips(it['seconds'])} ({trips(it['p99'])})" for it in figures]
            rows.append([f"{nodes} nodes, {loss:.0%} loss", title, *cells])
    publish("far", table(["Swarm", "Work", *kinds], rows))


def links(places: Places) -> None:
    copy, trip = "one copy at the link's rate", "one round trip"
    works = {
        "Store2": ("10 Mbit/s, 40 ms: storing 2 MB on five holders", copy),
        "Store8": ("Storing 8 MB", copy),
        "Read2": ("Reading 2 MB", copy),
        "Read8": ("Reading 8 MB", copy),
        "Beside": ("The slowest small read beside a `store_many` of 4 MB", trip),
        "Get": ("100 ms: `dhttool get` from cold", trip),
        "Call": ("A client's start and first call", trip),
        "Stream": ("A stream of 150 MB", "plain TCP"),
    }
    results = alternate({OURS: script(places.hivekad, "links.py", places.build / "bin/dhttool")})
    rows = []
    for work, (title, floor) in works.items():
        rounds = results[work][OURS]
        ratio = rounds.median() / rounds.median("floor")
        rows.append(
            [
                title,
                f"{duration(rounds.median())} ±{rounds.spread():.0%}",
                f"**{ratio:.2f}×** {floor}",
            ]
        )
    publish("links", table(["Work", "Time", "Against"], rows))


def models(places: Places) -> None:
    # libtorrent's best settings for the small model, and those for the large one.
    subjects = {
        OURS: OURS,
        "libtorrent-utp": "libtorrent, uTP",
        "libtorrent-tcp-super": "libtorrent, TCP, super-seeding",
    }

    def measure(mib: int, hosts: int, *names: str) -> dict[str, Rounds]:
        runs = {name: script(places.libtorrent, "models.py", mib, hosts, name) for name in names}
        # The links set the time, and a round takes a quarter of an hour.
        return {name: rounds[name] for name, rounds in alternate(runs, rounds=1).items()}

    def cell(rounds: Rounds, one_copy: float) -> str:
        return (
            f"{duration(rounds.median())}, **{rounds.median() / one_copy:.2f}×** one copy<br>"
            f"The origin sends {rounds.median('copies'):.2f} copies<br>"
            f"{rounds.median('cores'):.2f} cores, packets {duration(rounds.median('late'))} late"
        )

    rows = []
    for mib in 8, 32:
        one_copy = measure(mib, 1, "tcp")["tcp"].median()
        for hosts in 8, 24:
            results = measure(mib, hosts, *subjects)
            cells = [cell(results[name], one_copy) for name in subjects]
            rows.append([f"{mib} MiB to {hosts} hosts", duration(one_copy), *cells])
    publish("models", table(["", "One copy", *subjects.values()], rows))


def calls(places: Places) -> None:
    works = {"SmallCall": "SmallCall", "Message64MiB": "Message64MiB"}
    subjects = {
        OURS: program(places, "calls", works),
        "hivemind": script(places.hivemind, "hivemind_calls.py"),
        "Dask": script(places.dask, "dask_messages.py"),
        "Floor": program(places, "calls_floor", works),
    }
    results = alternate(subjects)
    # The programs count the CPU of only one of their two processes.
    for figure in (it for work in results.values() for rounds in work.values() for it in rounds):
        figure["cpu"] = 0
    titles = {
        "SmallCall": ("A small call", duration),
        "Message64MiB": ("64 MiB messages", rate((64 << 20) / 1e9, " GB")),
    }
    publish("calls", comparison(results, titles))


def coordination(places: Places) -> None:
    watch = {
        "A store": program(places, "swarm", {"": "Store/memory/nodes:16"}),
        "Until a watcher has it too": program(places, "swarm", {"": "ChangeReachesWatcher"}),
    }
    publish("watch", comparison(alternate(watch), {"": ("16 nodes", duration)}))
    subjects: dict[str, Run] = {
        "`TCPStore`": partial(barriers.theirs, places),
        "hivekad, five holders": partial(barriers.ours, places, 5),
        "hivekad, one holder": partial(barriers.ours, places, 1),
    }
    titles = {str(size): (f"{size} ranks", duration) for size in barriers.SIZES}
    publish("barriers", comparison(alternate(subjects), titles))
    copies = [f"{it:.2f} copies" for it in barriers.traffic(places)]
    head = ["150 ranks with 6 kB each, the worst of five jobs", "The first round", "A later round"]
    publish("barrier_traffic", table(head, [["A rank sends and receives", *copies]]))


def jobs(places: Places) -> None:
    def publish_or_failed(name: str, subjects: dict[str, Run], titles: dict[str, str]) -> None:
        results = alternate(subjects)
        works = {work: (title, duration) for work, title in titles.items()}
        publish(name, comparison(results, works, missing="Not within 180 s"))

    launchers = {
        "torchrun, hivekad": "hivekad",
        "`dhttool run`": "launcher",
        "torchrun, c10d": "c10d",
    }
    publish_or_failed(
        "recovery",
        {title: script(places.hivemind, "recovery.py", name) for title, name in launchers.items()},
        {
            "killed": "A host is killed",
            "endpoint": "The endpoint is killed",
            "silent": "A host goes silent",
        },
    )
    sizes = "16", "64", "256"

    def meet(backend: str) -> dict[str, Figure]:
        runs = (script(places.hivemind, "rendezvous.py", backend, size)() for size in sizes)
        return {size: figure for run in runs for size, figure in run.items()}

    publish_or_failed(
        "rendezvous",
        {backend: partial(meet, backend) for backend in (OURS, "c10d")},
        {size: f"{size} agents" for size in sizes},
    )


def averaging(places: Places) -> None:
    subjects = {
        "hivemind": "hivemind",
        "hivemind on hivekad": "installed",
        "`Group`": "group",
        "gloo, unencrypted": "gloo",
    }
    results = alternate(
        {title: script(places.hivemind, "averaging.py", name) for title, name in subjects.items()}
    )
    works = {"Large": "25 million floats", "Float16": "The same as float16", "Small": "10,000"}
    publish("averaging", costs("A round of four peers", results, works, list(subjects)))


def drop_in(places: Places) -> None:
    subjects = {"hivemind": False, "hivemind on hivekad": True}
    results: Results = {}
    for worker in ("swarm.py", "hivemind", "calls"), ("state.py",):
        runs = {
            title: script(places.hivemind, *worker, is_patched=is_patched)
            for title, is_patched in subjects.items()
        }
        results |= alternate(runs)
    works = {"Store": "`store`", "Read": "`get(latest=True)`", "State": "`load_state_from_peers`"}
    publish("drop_in", costs("", results, works, list(subjects)))


def growth(places: Places) -> None:
    sizes = {"Keys": 12_800, "Subkeys": 12_800, "Watchers": 1000}
    subjects = {
        title: program(places, "size", {work: f"{work}/{n * factor}" for work, n in sizes.items()})
        for title, factor in (("That many", 1), ("Ten times as many", 10))
    }
    titles = {work: (f"{size:,} {work.lower()}", duration) for work, size in sizes.items()}
    publish("growth", comparison(alternate(subjects), titles))


def size(places: Places) -> None:
    works = {"nodes": "ManyNodes/1024", "records": "ManyRecords/10000000"}
    nodes, records = program(places, "size", works)().values()
    each = run_seed(places, "connections")["connections"]["mib"] * 1024
    rows = [
        [
            "1,024 nodes in one process",
            f"They join in {duration(nodes['join_s'])}. One stores 16,384 keys in "
            f"{duration(nodes['store_s'])}, and another finds all in {duration(nodes['read_s'])}. "
            f"At most {number(nodes['peak_mib'])} MiB resident, and "
            f"{nodes['descriptors']:,.0f} descriptors at the end",
        ],
        [
            "10 million records on one node",
            f"It starts in {duration(records['start_s'])}. Over 100,000 reads at random, of "
            f"{duration(records['seconds'])} each, it grows by {number(records['grown_mib'])} MiB",
        ],
        ["5,000 idle connections", f"{number(each)} KiB each"],
    ]
    publish("size", table(["Case", "Result"], rows))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"The machine: {len(os.sched_getaffinity(0))} cores of "
        f"{model[1] if model else platform.machine()}, {gib:.0f} GiB, "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}."
    )


def main(
    build: str, hivekad: str, hivemind: str, opendht: str, dask: str, libtorrent: str, *names: str
) -> None:
    parts = [python, cpp, batches, store, seed, frozen, far, links, models, calls, coordination]
    parts += [jobs, drop_in, averaging, features, growth, size]
    places = Places(Path(build), hivekad, hivemind, opendht, dask, libtorrent)
    publish("machine", describe_machine())
    for name in names:
        print(f"== {name}", file=sys.stderr)
        {part.__name__: part for part in parts}[name](places)


if __name__ == "__main__":
    main(*sys.argv[1:])
