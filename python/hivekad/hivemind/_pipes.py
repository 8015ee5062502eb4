"""Mends the pipes that carry requests to hivemind's DHT and averager processes.

uvloop makes the reading end non-blocking, so a request that arrives in pieces raises, and takes the
process with it. And the DHT's pipe has many writers with no lock, whose long requests get mixed.
"""

import fcntl
import os
import threading
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

from hivemind.averaging.averager import DecentralizedAverager
from hivemind.dht.dht import DHT


class PipeEnd:
    """A Connection that reads and writes whole messages."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._thread_locks: dict[int, threading.RLock] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def recv(self) -> Any:
        os.set_blocking(self._connection.fileno(), True)
        return self._connection.recv()

    def send(self, message: object) -> None:
        data = ForkingPickler.dumps(message)
        # A fork gets a new lock, since it may inherit one that is held. Between processes the
        # system's lock is used, which is freed when its holder is killed.
        with self._thread_locks.setdefault(os.getpid(), threading.RLock()):
            fcntl.lockf(self._connection, fcntl.LOCK_EX)
            try:
                self._connection.send_bytes(data)
            finally:
                fcntl.lockf(self._connection, fcntl.LOCK_UN)


def _mend_at_start(process_type: Any) -> None:
    start = process_type.start

    def mend_and_start(self: Any) -> None:
        self._inner_pipe, self._outer_pipe = PipeEnd(self._inner_pipe), PipeEnd(self._outer_pipe)
        start(self)

    process_type.start = mend_and_start


def patch() -> None:
    _mend_at_start(DHT)
    _mend_at_start(DecentralizedAverager)
