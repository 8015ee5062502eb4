"""Watches, which report changes to a key, and leases, which keep a record alive."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import AsyncIterator, Iterator
from typing import Literal, overload

from . import _native
from ._errors import ForkError, StoppedError
from ._future import Future, Series, deliver
from ._lifetime import Closable, Part, Running
from ._records import CALL_TIMEOUT, WAIT_TIMEOUT
from ._results import Change, StoreOutcome


class Lease(Part[_native.Lease]):
    """Renews a record until it is closed, or its node stops, and then removes it.

    If the same node stores another value in the record's place, the lease renews that value. The
    lease ends if that node removes the record.
    """

    def __init__(self, running: Running, native: _native.Lease) -> None:
        super().__init__(running, native)
        self._node = running.node

    def update(self, value: object, *, timeout: float | None = CALL_TIMEOUT) -> None:
        """Stores a new value at once, and renews it from then on. It raises if the store fails."""
        self._native.update(self._node, value, timeout).get()

    def close(self) -> None:
        """Ends the lease, and waits for the record's removal unless called from a handler."""
        # Dropping it is enough to begin that, so a stopping node ends all its leases at once.
        native = self._kept
        super().close()
        if native is not None and not _native.in_callback():
            with contextlib.suppress(ForkError):
                native.cancel()

    @property
    def last_renewal(self) -> StoreOutcome:
        """The result of the latest renewal. A failed renewal is retried soon."""
        return self._native.last_renewal()


class Watch(Closable):
    """Reports changes to a key. `for` and `async for` yield them one by one, until it is closed.

    It always reports the key's final state, but may skip a value that is soon replaced.
    """

    def __init__(self, native: _native.Watch) -> None:
        self._native = native
        self._waits: Series[list[Change]] = Series()
        self._unread: collections.deque[Change] = collections.deque()
        self._is_closed = False

    @overload
    def next(
        self, timeout: float | None = ..., *, return_future: Literal[False] = ...
    ) -> list[Change]: ...
    @overload
    def next(
        self, timeout: float | None = ..., *, return_future: Literal[True]
    ) -> Future[list[Change]]: ...
    def next(
        self, timeout: float | None = WAIT_TIMEOUT, *, return_future: bool = False
    ) -> list[Change] | Future[list[Change]]:
        """The first call returns the key's contents as "added" changes, or an empty list.

        Later calls wait for changes, and return those since the previous call. Nothing is lost by a
        timeout, by Ctrl-C or by cancelling the future.
        """
        return deliver(self._waits.next(lambda: self._native.next(timeout)), return_future)

    def close(self) -> None:
        """Ends the watch. A waiting next() raises StoppedError, and a loop over the watch ends."""
        self._is_closed = True
        with contextlib.suppress(ForkError):
            self._native.cancel()

    def __iter__(self) -> Iterator[Change]:
        with self._until_closed():
            while True:
                while self._unread:
                    yield self._unread.popleft()
                self._unread.extend(self.next(None))

    async def __aiter__(self) -> AsyncIterator[Change]:
        with self._until_closed():
            while True:
                while self._unread:
                    yield self._unread.popleft()
                self._unread.extend(await self.next(None, return_future=True))

    @contextlib.contextmanager
    def _until_closed(self) -> Iterator[None]:
        try:
            yield
        except StoppedError:
            if not self._is_closed:
                raise
