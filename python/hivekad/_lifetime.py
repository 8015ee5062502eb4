"""Tracks the objects that run until they are closed, and stops them at the interpreter's exit."""

from __future__ import annotations

import atexit
import logging
import os
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _notifier
from ._errors import StoppedError
from ._native import Node, drop_logs_below, in_callback, prepare_exit

if TYPE_CHECKING:
    from ._native import Call

N = TypeVar("N")
SelfT = TypeVar("SelfT", bound="Closable")

# Seconds that an exiting interpreter waits for handlers, and for callbacks.
EXIT_TIMEOUT = 1.0


class Closable:
    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self: SelfT) -> SelfT:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Running:
    """A started node and its parts. It is not garbage-collected until it has been stopped."""

    all: set[Running] = set()
    is_exiting = False

    def __init__(self, node: Node) -> None:
        self.node = node
        self.parts: set[Part[Any]] = set()
        Running.all.add(self)


class Part(Closable, Generic[N]):
    """Something that works in the background until it is closed, or its node is shut down."""

    def __init__(self, running: Running, native: N) -> None:
        self._siblings = running.parts
        self._kept: N | None = native
        self._pid = os.getpid()
        self._siblings.add(self)

    @property
    def _native(self) -> N:
        if (native := self._kept) is None:
            raise StoppedError(f"the {type(self).__name__} is closed")
        return native

    def close(self) -> None:
        """Closes the object, and waits for its running handlers unless called from a handler."""
        closing = self._begin_closing()
        if closing is not None and not in_callback():
            closing.get()

    def _begin_closing(self) -> Call[None] | None:
        native, self._kept = self._kept, None
        self._siblings.discard(self)
        return self._end(native) if native is not None and self._pid == os.getpid() else None

    def _end(self, native: N) -> Call[None] | None:
        """By default it is enough that the native object is dropped."""
        return None


def stop(nodes: Iterable[Running], timeout: float) -> None:
    """Closes the nodes' parts, waits `timeout` seconds for their handlers, and stops the nodes."""
    nodes = list(nodes)
    closings = [part._begin_closing() for running in nodes for part in list(running.parts)]
    deadline = time.monotonic() + timeout
    try:
        for closing in filter(None, closings):
            if not in_callback() and not closing.wait(deadline - time.monotonic()):
                _notifier.logger.warning("a handler is still running as its node shuts down")
    finally:
        stops = [running.node.stop() for running in nodes]
        Running.all.difference_update(nodes)
    # The nodes' own warnings are dropped at the interpreter's exit.
    if (left := sum(stopping.get() for stopping in stops)) and Running.is_exiting:
        _notifier.logger.warning("%d records were not handed over to other nodes", left)


def _at_exit() -> None:
    Running.is_exiting = True
    # Or the last nodes to stop would warn that they have lost the first.
    drop_logs_below(logging.ERROR)
    try:
        stop(Running.all, EXIT_TIMEOUT)
        _notifier.finish(EXIT_TIMEOUT)
    finally:
        prepare_exit()


def _forget() -> None:
    Running.all = set()


atexit.register(_at_exit)
os.register_at_fork(after_in_child=_forget)
