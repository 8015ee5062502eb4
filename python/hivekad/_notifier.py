"""The package's one Python thread, which runs futures' callbacks and writes the nodes' logs.

Nodes post to it without the GIL, so a busy interpreter never holds a node up.
"""

import itertools
import logging
import os
import threading
from collections.abc import Callable
from typing import Any

from . import _native

logger = logging.getLogger("hivekad")

_tickets = itertools.count()
_callbacks: dict[int, Callable[[], object]] = {}
_thread: threading.Thread | None = None
_starting = threading.Lock()


def start() -> None:
    global _thread
    with _starting:
        if _thread is None:
            thread = threading.Thread(target=_deliver, name="hivekad", daemon=True)
            thread.start()
            _thread = thread


def finish(timeout: float) -> None:
    """Delivers what has been posted, and ends the thread."""
    if _thread is not None:
        _native.end_notifications()
        _thread.join(timeout)


def when_done(call: "_native.Call[Any]", callback: Callable[[], object]) -> None:
    """Runs the callback on the package's thread, or here if the call is done already."""
    ticket = next(_tickets)
    _callbacks[ticket] = callback
    if not call.follow(ticket):
        _callbacks.pop(ticket)()


def _deliver() -> None:
    while True:
        for item in _native.take_notifications():
            if item is None:
                return
            try:
                if isinstance(item, int):
                    _callbacks.pop(item)()
                else:
                    logger.log(item[0], "%s", item[1])
            except BaseException:
                logger.exception("a future's callback failed")


def _forget() -> None:
    global _thread, _starting
    _thread, _starting = None, threading.Lock()


os.register_at_fork(after_in_child=_forget)
