"""Times how long a DDP job on three hosts stands still when it loses one.

Usage: recovery.py c10d|hivekad|launcher. A job that does not resume gets no figure.
"""

import json
import sys
import tempfile
from contextlib import suppress
from functools import partial

from clusters import Cluster, dhttool_run, torchrun

LAUNCHERS = {
    "c10d": partial(torchrun, backend="c10d"),
    "hivekad": torchrun,
    "launcher": dhttool_run,
}
# The host, of which 0 has the endpoint, and what happens to it.
LOSSES = {
    "killed": (1, Cluster.kill),
    "endpoint": (0, Cluster.kill),
    "silent": (1, Cluster.cut_off),
}
LIMIT = 180


def main(subject: str) -> None:
    hosts = [0, 1, 2]
    for name, (victim, lose) in LOSSES.items():
        launcher = LAUNCHERS[subject](2, 3)
        with tempfile.TemporaryDirectory() as folder, Cluster(folder, launcher, 3) as cluster:
            for host in hosts:
                cluster.start(host)
            cluster.trains(hosts)
            lose(cluster, victim)
            with suppress(TimeoutError):
                seconds = cluster.trains([host for host in hosts if host != victim], LIMIT)
                print(json.dumps({name: {"seconds": seconds}}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
