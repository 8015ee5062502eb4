"""Barriers, the registry and events. docs/coordination.md says what each guarantees."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, overload

from . import _native
from ._dht import DHT
from ._future import Future, Series, deliver
from ._lifetime import Part
from ._notifier import logger
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT, WAIT_TIMEOUT
from ._validators import require_plain_function


class Barrier:
    """Makes each of `size` ranks wait until all have entered the same round.

    :param job: keeps jobs that run at the same time apart. An earlier run's arrivals never count.
    :param round: the first round to enter, as when a restarted rank resumes.
    :param ttl: seconds that a rank's arrival stays in the DHT after its wait, so that slow or
        restarted ranks find it.
    """

    def __init__(
        self,
        dht: DHT,
        name: str,
        rank: int,
        size: int,
        *,
        job: str = "",
        round: int = 0,
        ttl: float = 600.0,
    ) -> None:
        self._native = _native.create_barrier(dht._running.node, job, name, rank, size, round, ttl)
        self._waits: Series[list[Any]] = Series()

    @overload
    def wait(
        self, value: Any = ..., timeout: float | None = ..., *, return_future: Literal[False] = ...
    ) -> list[Any]: ...
    @overload
    def wait(
        self, value: Any = ..., timeout: float | None = ..., *, return_future: Literal[True]
    ) -> Future[list[Any]]: ...
    def wait(
        self,
        value: Any = None,
        timeout: float | None = WAIT_TIMEOUT,
        *,
        return_future: bool = False,
    ) -> list[Any] | Future[list[Any]]:
        """Enters the current round with a value, and returns all ranks' values, in rank order.

        After an error, Ctrl-C or a cancelled future, this rank still counts as arrived while this
        object exists, and the next call is for the same round. A TimedOutError names the missing
        ranks.
        """
        return deliver(self._waits.next(lambda: self._native.wait(value, timeout)), return_future)

    @property
    def round(self) -> int:
        """The first round that has not ended for this rank."""
        return self._native.round()

    @property
    def missing(self) -> list[int]:
        """The ranks that had not arrived when the last wait() timed out."""
        return self._native.missing()


class Registry(Part[_native.Registry]):
    """Lets a job's dispatchers and their workers find each other.

    Each member creates its own Registry, with the same arguments. After shut_down(), the calls of
    those members raise ClosedError, and a Registry that is created later begins a new run.

    :param name: the next run may use it again after shut_down(), or once `ttl` has passed.
    :param workers: the total number of workers. Each dispatcher waits for an equal share.
    :param ttl: seconds that a registration outlives close(), or its process.
    """

    def __init__(
        self, dht: DHT, name: str, dispatchers: int, workers: int, *, ttl: float = 15.0
    ) -> None:
        running = dht._running
        native = _native.create_registry(running.node, name, dispatchers, workers, ttl)
        super().__init__(running, native)

    def register_dispatcher(
        self, dispatcher: int, address: str, timeout: float | None = WAIT_TIMEOUT
    ) -> None:
        """Publishes a dispatcher's address.

        The first address wins, and registering it again succeeds. A different address raises
        RefusedError.
        """
        self._native.register_dispatcher(dispatcher, address, timeout).get()

    def wait_for_dispatcher(self, dispatcher: int, timeout: float | None = WAIT_TIMEOUT) -> str:
        """Waits until the dispatcher has registered, and returns its address."""
        return self._native.wait_for_dispatcher(dispatcher, timeout).get()

    def register_worker(
        self, dispatcher: int, worker: int, timeout: float | None = WAIT_TIMEOUT
    ) -> None:
        """Registers a worker, even before its dispatcher. Registering twice counts once."""
        self._native.register_worker(dispatcher, worker, timeout).get()

    def wait_for_workers(self, dispatcher: int, timeout: float | None = WAIT_TIMEOUT) -> list[int]:
        """Waits until the dispatcher has its share of the workers, and returns their sorted ids."""
        return self._native.wait_for_workers(dispatcher, timeout).get()

    def shut_down(self, timeout: float | None = WAIT_TIMEOUT) -> None:
        """Ends the registry for all present members, which ends all their waiting calls."""
        self._native.shut_down(timeout).get()

    def wait_for_shutdown(self, timeout: float | None = WAIT_TIMEOUT) -> None:
        """Returns once any member has called shut_down()."""
        self._native.wait_for_shutdown(timeout).get()


class Event(NamedTuple):
    """`missed` counts the sender's events that were dropped just before this one."""

    topic: str
    payload: Any
    sender: PeerID
    missed: int


class Events(Part[_native.Events]):
    """Publishes and subscribes to named events within a job. A node may have one for each job.

    One sender's events reach each subscriber once and in order. Handlers run on one thread, one at
    a time, and may block. A handler's exception is logged.

    :param max_buffer_bytes: how much may be queued for one subscriber before the oldest events are
        dropped.
    :param ttl: seconds that a subscription outlives its process.
    :param patience: further seconds for which a sender keeps queueing for a silent subscriber.
    """

    def __init__(
        self,
        dht: DHT,
        job: str = "",
        *,
        max_buffer_bytes: int = 64 << 20,
        ttl: float = 30.0,
        patience: float = 300.0,
    ) -> None:
        running = dht._running
        native = _native.start_events(running.node, job, max_buffer_bytes, ttl, patience)
        super().__init__(running, native)

    def emit(self, topic: str, payload: Any = None, timeout: float | None = CALL_TIMEOUT) -> int:
        """Queues the event for the topic's current subscribers, and returns how many there are."""
        return self._native.emit(topic, payload, timeout)

    def on(
        self, topic: str, handler: Callable[[Event], object], timeout: float | None = CALL_TIMEOUT
    ) -> int:
        """Subscribes to a topic, and returns an id for off(). Senders learn of it shortly after."""
        return self._native.on(topic, _listening(handler), False, timeout)

    def once(
        self, topic: str, handler: Callable[[Event], object], timeout: float | None = CALL_TIMEOUT
    ) -> int:
        """Like on(), but the handler is removed after one event."""
        return self._native.on(topic, _listening(handler), True, timeout)

    def off(self, handler_id: int) -> bool:
        """Removes a handler, so that no call of it begins later. Returns whether it existed."""
        return self._native.off(handler_id)

    def wait_for_subscribers(
        self, topic: str, count: int, timeout: float | None = WAIT_TIMEOUT
    ) -> int:
        """Waits until emit() would reach at least `count` subscribers, and returns how many."""
        return self._native.wait_for_subscribers(topic, count, timeout).get()

    def flush(self, timeout: float | None = WAIT_TIMEOUT) -> None:
        """Waits until all queued events have been received. close() would drop them instead."""
        self._native.flush(timeout).get()

    def _end(self, native: _native.Events) -> _native.Call[None]:
        return native.close()


def _listening(handler: Callable[[Event], object]) -> Callable[[Event], None]:
    require_plain_function(handler)

    def listen(event: Event) -> None:
        try:
            handler(event)
        except Exception:
            logger.exception("the handler of the event %r failed", event.topic)

    return listen
