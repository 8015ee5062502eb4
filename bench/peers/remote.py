"""An object in a process of its own, on one machine of a test network."""

import multiprocessing
from collections.abc import Callable
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from typing import Any


def serve(target: Any, parent: Connection) -> None:
    for name, arguments in iter(parent.recv, None):
        parent.send(getattr(target, name)(*arguments))
    target.close()


class Remote:
    def __init__(self, machine: AbstractContextManager[None], target: Any) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(target, theirs))
        with machine:
            self._process.start()
        theirs.close()

    def start(self, name: str, *arguments: Any) -> Callable[[], Any]:
        """Calls a method, and gives the function that waits for its result."""
        self._pipe.send((name, arguments))
        return self._pipe.recv

    def call(self, name: str, *arguments: Any) -> Any:
        return self.start(name, *arguments)()

    def close(self) -> None:
        self._pipe.send(None)
        self._process.join()
