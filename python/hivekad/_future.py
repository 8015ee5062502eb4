from __future__ import annotations

import concurrent.futures
import contextlib
import os
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native, _notifier
from ._errors import Error, InvalidArgumentError

T = TypeVar("T")

_mirroring = threading.RLock()


class Future(concurrent.futures.Future[T]):
    """A call in progress. It can be awaited, and works with concurrent.futures.wait().

    All callbacks share one thread of the package, so a callback that blocks delays the others.
    """

    # The native call is the truth, and result() waits on that alone. The base class's state, which
    # costs a lock and a hand-off between threads, is made only for those who look for it.

    def __init__(self, call: _native.Call[T]) -> None:
        self._call = call

    def result(self, timeout: float | None = None) -> T:
        """Waits for the result. A timeout or Ctrl-C ends the wait, but not the call."""
        self._wait(timeout)
        return self._call.result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the call, and returns the exception that result() would raise, or None."""
        self._wait(timeout)
        try:
            self._call.result()
        except Exception as error:
            return error
        return None

    def cancel(self) -> bool:
        """Cancels the call unless it has finished. A store may still reach its holders."""
        return self._call.cancel()

    def cancelled(self) -> bool:
        """Whether cancel() has succeeded."""
        return self._call.cancelled()

    def done(self) -> bool:
        """Whether the call has finished or was cancelled."""
        return self._call.done()

    def running(self) -> bool:
        """Whether the call is in progress. Unlike a standard future, it can still be cancelled."""
        return not self._call.done()

    def __await__(self) -> Generator[Any, None, T]:
        if not self.done():
            yield from self._suspend().__await__()
        return self.result()

    def __repr__(self) -> str:
        state = "cancelled" if self.cancelled() else "finished" if self.done() else "running"
        return f"<hivekad.Future {state}>"

    def _wait(self, timeout: float | None) -> None:
        if not self._call.wait(timeout):
            raise concurrent.futures.TimeoutError(f"the call did not finish within {timeout} s")
        if self._call.cancelled():
            raise concurrent.futures.CancelledError()

    async def _suspend(self) -> None:
        import asyncio  # Slow to import, and loaded already by whoever awaits.

        loop = asyncio.get_running_loop()
        woken = asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(woken.set)

        _notifier.when_done(self._call, wake)
        try:
            await woken.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise
        if self.cancelled():
            raise asyncio.CancelledError()

    def _mirror(self) -> None:
        if self.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
        elif (error := self.exception()) is not None:
            self.set_exception(error)
        else:
            self.set_result(self._call.result())

    def _base_attribute(self, name: str) -> object:
        if name.startswith("_") and not name.startswith("__") and "_call" in vars(self):
            self._call.done()  # Raises after a fork.
            with _mirroring:
                if not vars(self).get("_is_mirrored"):
                    self._is_mirrored = True
                    concurrent.futures.Future.__init__(self)
                    _notifier.when_done(self._call, self._mirror)
        return object.__getattribute__(self, name)

    if not TYPE_CHECKING:  # A checker would take any attribute for granted.
        __getattr__ = _base_attribute


def deliver(call: _native.Call[T], return_future: bool) -> T | Future[T]:
    return Future(call) if return_future else call.get()


class Series(Generic[T]):
    """Successive waits on one object.

    If an abandoned wait succeeds after all, the next wait gets its result, so that neither Ctrl-C
    nor cancel() loses anything.
    """

    def __init__(self) -> None:
        self._last: _native.Call[T] | None = None

    def next(self, begin: Callable[[], _native.Call[T]]) -> _native.Call[T]:
        last = self._last
        if last is not None and not last.done():
            raise InvalidArgumentError("another call is waiting on this object")
        if last is not None and last.abandoned():
            resumed = last.again()
            resumed.wait(None)
            with contextlib.suppress(Error):
                resumed.result()
                self._last = last.again()
                return self._last
        self._last = begin()
        return self._last


def _renew_lock() -> None:
    global _mirroring
    _mirroring = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
