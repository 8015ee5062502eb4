"""Ends hivemind's processes when their parent is killed, and removes the control socket."""

import contextlib
import multiprocessing
import multiprocessing.util
import os
import signal
import threading
import time

from hivemind.utils.mpfuture import MPFuture

# The parent's sentinel is of no use, since its later forks hold that open. A death signal from the
# system would come when the thread that started the process ends.
POLL_PERIOD = 0.5

_sockets: dict[str, int] = {}


def remove_at_exit(path: str) -> None:
    _sockets[path] = os.getpid()


def _remove_sockets() -> None:
    for path, pid in list(_sockets.items()):
        if pid == os.getpid():
            with contextlib.suppress(FileNotFoundError):
                os.remove(path)


def _die(signal_number: int, *_: object) -> None:
    _remove_sockets()
    # All of a program's processes send their results under this lock, and a death does not free it.
    if MPFuture._update_lock._semlock._is_mine():
        MPFuture._update_lock.release()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)


def _watch(parent: int | None) -> None:
    while os.getppid() == parent:
        time.sleep(POLL_PERIOD)
    _remove_sockets()
    os._exit(1)


def _after_fork(_: object) -> None:
    process, parent = multiprocessing.current_process(), multiprocessing.parent_process()
    modules = [kind.__module__ for kind in type(process).__mro__]
    is_hiveminds = any(module.startswith("hivemind.") for module in modules)
    if parent is None or not is_hiveminds:
        return
    threading.Thread(target=_watch, args=[parent.pid], name="hivekad", daemon=True).start()
    if "hivemind.dht.dht" in modules:
        # This is how multiprocessing ends it, when a program exits without shutdown().
        signal.signal(signal.SIGTERM, _die)


def patch() -> None:
    multiprocessing.util.register_after_fork(_after_fork, _after_fork)
