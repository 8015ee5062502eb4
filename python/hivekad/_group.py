"""Members that agree on who they are. docs/groups.md says what holds."""

from __future__ import annotations

import array
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, overload

from . import _native
from ._devices import HostCopies
from ._dht import DHT
from ._errors import describe
from ._future import Future, Series, deliver
from ._lifetime import Part
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT, WAIT_TIMEOUT
from ._tensors import Compression


class Generation(NamedTuple):
    """One list of members, on which all of them have agreed. The lists are in order of rank.

    `id` is random. `number` is greater than that of any earlier generation that a member knew of.
    """

    id: str
    number: int
    rank: int
    values: list[Any]
    peers: list[PeerID]
    slots: list[int]

    @property
    def size(self) -> int:
        """The number of members."""
        return len(self.peers)


def generation_of(
    id: str, number: int, rank: int, values: list[Any], peers: list[bytes], slots: list[int]
) -> Generation:
    return Generation(id, number, rank, values, [PeerID(peer) for peer in peers], slots)


class GroupStatus(NamedTuple):
    """The first two are about the generation that join() gave, and `waiting_for` about the next.

    `dissolution` is the reason that a member gave to dissolve().
    """

    is_running: bool
    ended_because: str
    waiting_for: str
    is_dissolved: bool
    dissolution: Any


def _listed(tensors: Any) -> list[Any]:
    if isinstance(tensors, Mapping):
        return [tensors[name] for name in sorted(tensors)]
    is_one = hasattr(tensors, "__dlpack__") or isinstance(tensors, array.array | memoryview)
    return [tensors] if is_one else list(tensors)


class Group(Part[_native.Group]):
    """One member of a group whose members come and go. close() leaves it.

    All members must give the same sizes, `allow_minority` and `patience`.

    :param slots: how much this member counts towards the sizes.
    :param allow_minority: lets any `min_size` members go on, so that each side of a partition may
        run a generation.
    :param gather: seconds that a first generation which is not full waits for another member.
    :param patience: seconds that a generation lasts once a member has gone silent.
    """

    def __init__(
        self,
        dht: DHT,
        name: str,
        min_size: int,
        max_size: int | None = None,
        *,
        slots: int = 1,
        allow_minority: bool = False,
        gather: float = 3.0,
        patience: float = 8.0,
    ) -> None:
        options: dict[str, object] = {
            "name": name,
            "min_size": min_size,
            "max_size": min_size if max_size is None else max_size,
            "slots": slots,
            "allow_minority": allow_minority,
            "gather": gather,
            "patience": patience,
        }
        running = dht._running
        super().__init__(running, _native.create_group(running.node, options))
        self._joins: Series[Generation] = Series()

    @overload
    def join(
        self, value: Any = ..., timeout: float | None = ..., *, return_future: Literal[False] = ...
    ) -> Generation: ...
    @overload
    def join(
        self, value: Any = ..., timeout: float | None = ..., *, return_future: Literal[True]
    ) -> Future[Generation]: ...
    def join(
        self,
        value: Any = None,
        timeout: float | None = WAIT_TIMEOUT,
        *,
        return_future: bool = False,
    ) -> Generation | Future[Generation]:
        """Waits for the next generation, bringing a value of up to 16 KiB. It ends the present one.

        After Ctrl-C or a TimedOutError, which says what the group is waiting for, this member still
        counts, and the next call gives the generation that has formed meanwhile. It raises
        ClosedError once the group is dissolved.
        """
        return deliver(self._joins.next(lambda: self._native.join(value, timeout)), return_future)

    @overload
    def wait_for_end(
        self, timeout: float | None = ..., *, return_future: Literal[False] = ...
    ) -> str: ...
    @overload
    def wait_for_end(
        self, timeout: float | None = ..., *, return_future: Literal[True]
    ) -> Future[str]: ...
    def wait_for_end(
        self, timeout: float | None = WAIT_TIMEOUT, *, return_future: bool = False
    ) -> str | Future[str]:
        """Waits until the generation that join() gave has ended, and returns why it has."""
        return deliver(self._native.wait_for_end(timeout), return_future)

    def status(self) -> GroupStatus:
        """Sends nothing, so a loop can ask at each step."""
        return GroupStatus(*self._native.status())

    def host_of(self, rank: int, timeout: float | None = CALL_TIMEOUT) -> str:
        """Returns an IP address of that rank's host which has carried a call."""
        return self._native.host_of(rank, timeout).get()

    @overload
    def average(
        self,
        tensors: Any,
        *,
        weight: float = ...,
        compression: int = ...,
        timeout: float | None = ...,
        return_future: Literal[False] = ...,
    ) -> None: ...
    @overload
    def average(
        self,
        tensors: Any,
        *,
        weight: float = ...,
        compression: int = ...,
        timeout: float | None = ...,
        return_future: Literal[True],
    ) -> Future[None]: ...
    def average(
        self,
        tensors: Any,
        *,
        weight: float = 1.0,
        compression: int = Compression.NONE,
        timeout: float | None = WAIT_TIMEOUT,
        return_future: bool = False,
    ) -> Future[None] | None:
        """Replaces the tensors' elements with their weighted mean over the generation's members.

        `tensors` is an array or a tensor of floats, an iterable of those, or a dict, which is
        sorted by name. All members that succeed get the same bits. After an error the tensors are
        unchanged: it is UnreachableError if a member has dropped out or the generation has ended,
        and InvalidArgumentError if the members' shapes, types or compressions differ.

        On a GPU it takes only torch's tensors, and not with `return_future`.
        """
        native = self._native
        try:
            listed = _listed(tensors)
            # A future ends on a thread of the node, which cannot copy the mean back to a GPU.
            copies = None if return_future else HostCopies(listed)
            call = native.average(
                copies.tensors if copies else listed, weight, compression, timeout
            )
        except Exception as error:
            # Or our next call would meet the others' present one.
            native.skip_round(describe(error))
            raise
        if copies is None:
            return Future(call)
        call.get_to_the_end()
        copies.write_back()
        return None

    def skip_round(self, reason: str) -> None:
        """Takes the place of one average(). The others' calls raise InvalidArgumentError."""
        self._native.skip_round(reason)

    def dissolve(self, reason: Any = None, timeout: float | None = CALL_TIMEOUT) -> None:
        """Ends the group for all members, including those that wait for a place."""
        self._native.dissolve(reason, timeout).get()

    def _end(self, native: _native.Group) -> _native.Call[None]:
        return native.leave(None)
