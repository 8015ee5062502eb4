"""Stores and reads, for DHT and for its `outcomes`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Generic, Literal, TypeVar, overload

from . import _native
from ._errors import InvalidArgumentError
from ._future import Future, deliver
from ._results import GetOutcome, StoreOutcome

Stored = TypeVar("Stored")
Found = TypeVar("Found")

# Seconds, as in the C++ API: for a call, and for a wait for what others do.
CALL_TIMEOUT = 30.0
WAIT_TIMEOUT = 300.0


def _column(name: str, items: Iterable[Any], length: int | None = None) -> list[Any]:
    if isinstance(items, str | bytes):
        raise TypeError(f"{name} must be a list, not {type(items).__name__}")
    column = list(items)
    if length is not None and len(column) != length:
        raise InvalidArgumentError(f"there are {length} keys, but {len(column)} {name}")
    return column


def _part(subkey: Any, limit: int | None, after: Any) -> tuple[Any, int | None, Any] | None:
    if subkey is None and limit is None and after is None:
        return None
    if limit == 0:
        raise InvalidArgumentError("limit must be at least 1; None means no limit")
    return subkey, limit, after


class Records(Generic[Stored, Found]):
    _is_detailed = False

    @property
    def _node(self) -> _native.Node:
        raise NotImplementedError

    @overload
    def store(
        self,
        key: Any,
        value: Any,
        expiration_time: float | None = ...,
        subkey: Any = ...,
        return_future: Literal[False] = ...,
        *,
        ttl: float | None = ...,
        replace: bool = ...,
        timeout: float | None = ...,
    ) -> Stored: ...
    @overload
    def store(
        self,
        key: Any,
        value: Any,
        expiration_time: float | None = ...,
        subkey: Any = ...,
        *,
        return_future: Literal[True],
        ttl: float | None = ...,
        replace: bool = ...,
        timeout: float | None = ...,
    ) -> Future[Stored]: ...
    def store(
        self,
        key: Any,
        value: Any,
        expiration_time: float | None = None,
        subkey: Any = None,
        return_future: bool = False,
        *,
        ttl: float | None = None,
        replace: bool = False,
        timeout: float | None = CALL_TIMEOUT,
    ) -> Stored | Future[Stored]:
        """Stores the value until `expiration_time`, or for `ttl` seconds.

        Of two values for one key, the one that expires later wins, unless `replace` is true. A
        `subkey` makes the key a dictionary, in which each subkey has its own value and expiration.
        The result is false if a value that expires later exists, no holder accepted this one, or
        the swarm did not answer in time.
        """
        call = self._node.store(
            key, value, expiration_time, subkey, ttl, replace, timeout, self._is_detailed
        )
        return deliver(call, return_future)

    @overload
    def remove(
        self,
        key: Any,
        subkey: Any = ...,
        *,
        return_future: Literal[False] = ...,
        timeout: float | None = ...,
    ) -> Stored: ...
    @overload
    def remove(
        self,
        key: Any,
        subkey: Any = ...,
        *,
        return_future: Literal[True],
        timeout: float | None = ...,
    ) -> Future[Stored]: ...
    def remove(
        self,
        key: Any,
        subkey: Any = None,
        *,
        return_future: bool = False,
        timeout: float | None = CALL_TIMEOUT,
    ) -> Stored | Future[Stored]:
        """Removes the whole key, or one subkey. The result is false if nothing was there.

        It raises if the swarm does not answer or refuses. Removing a signed subkey is refused
        unless its owner's key is among this node's `signing_keys`.
        """
        return deliver(self._node.remove(key, subkey, timeout, self._is_detailed), return_future)

    @overload
    def get(
        self,
        key: Any,
        latest: bool = ...,
        return_future: Literal[False] = ...,
        *,
        subkey: Any = ...,
        limit: int | None = ...,
        after: Any = ...,
        sufficient_expiration_time: float | None = ...,
        timeout: float | None = ...,
    ) -> Found: ...
    @overload
    def get(
        self,
        key: Any,
        latest: bool = ...,
        *,
        return_future: Literal[True],
        subkey: Any = ...,
        limit: int | None = ...,
        after: Any = ...,
        sufficient_expiration_time: float | None = ...,
        timeout: float | None = ...,
    ) -> Future[Found]: ...
    def get(
        self,
        key: Any,
        latest: bool = False,
        return_future: bool = False,
        *,
        subkey: Any = None,
        limit: int | None = None,
        after: Any = None,
        sufficient_expiration_time: float | None = None,
        timeout: float | None = CALL_TIMEOUT,
    ) -> Found | Future[Found]:
        """Reads a key. None means that its holders answered, and have nothing.

        It raises UnreachableError or TimedOutError if it cannot tell whether the key exists. By
        default it ends once a majority of the replicas agree. With `latest` it asks them all.
        `sufficient_expiration_time` is like `latest`, but ends early on finding a value that
        expires at or after that time.

        With `subkey`, it reads only that item of a dictionary, and returns the item's value and
        expiration. With `limit`, it reads a page of at most that many items, in a fixed order. For
        the next page, give the last subkey as `after`. A page that is not full is the last.
        """
        part = _part(subkey, limit, after)
        call = self._node.get(
            key, latest, sufficient_expiration_time, part, timeout, self._is_detailed
        )
        return deliver(call, return_future)

    @overload
    def store_many(
        self,
        keys: Iterable[Any],
        values: Iterable[Any],
        expiration_time: float | Iterable[float] | None = ...,
        subkeys: Iterable[Any] | None = ...,
        *,
        return_future: Literal[False] = ...,
        ttl: float | None = ...,
        replace: bool = ...,
        timeout: float | None = ...,
    ) -> list[Stored]: ...
    @overload
    def store_many(
        self,
        keys: Iterable[Any],
        values: Iterable[Any],
        expiration_time: float | Iterable[float] | None = ...,
        subkeys: Iterable[Any] | None = ...,
        *,
        return_future: Literal[True],
        ttl: float | None = ...,
        replace: bool = ...,
        timeout: float | None = ...,
    ) -> Future[list[Stored]]: ...
    def store_many(
        self,
        keys: Iterable[Any],
        values: Iterable[Any],
        expiration_time: float | Iterable[float] | None = None,
        subkeys: Iterable[Any] | None = None,
        *,
        return_future: bool = False,
        ttl: float | None = None,
        replace: bool = False,
        timeout: float | None = CALL_TIMEOUT,
    ) -> list[Stored] | Future[list[Stored]]:
        """Stores many records in shared requests. The results are in the order of the keys.

        `expiration_time` is either one time for all keys, or a list with one for each.
        """
        keys = _column("keys", keys)
        count = len(keys)
        times: Any = expiration_time
        if not isinstance(times, Iterable):
            times = [times] * count
        rows = zip(
            keys,
            _column("values", values, count),
            _column("expiration times", times, count),
            _column("subkeys", [None] * count if subkeys is None else subkeys, count),
            strict=True,
        )
        call = self._node.store_many(rows, ttl, replace, timeout, self._is_detailed)
        return deliver(call, return_future)

    @overload
    def get_many(
        self,
        keys: Iterable[Any],
        latest: bool = ...,
        *,
        return_future: Literal[False] = ...,
        subkey: Any = ...,
        limit: int | None = ...,
        after: Any = ...,
        sufficient_expiration_time: float | None = ...,
        timeout: float | None = ...,
    ) -> list[Found]: ...
    @overload
    def get_many(
        self,
        keys: Iterable[Any],
        latest: bool = ...,
        *,
        return_future: Literal[True],
        subkey: Any = ...,
        limit: int | None = ...,
        after: Any = ...,
        sufficient_expiration_time: float | None = ...,
        timeout: float | None = ...,
    ) -> Future[list[Found]]: ...
    def get_many(
        self,
        keys: Iterable[Any],
        latest: bool = False,
        *,
        return_future: bool = False,
        subkey: Any = None,
        limit: int | None = None,
        after: Any = None,
        sufficient_expiration_time: float | None = None,
        timeout: float | None = CALL_TIMEOUT,
    ) -> list[Found] | Future[list[Found]]:
        """Reads many keys in shared requests. The results are in the order of the keys.

        It raises if any read fails. Use `outcomes.get_many` to get the other results even then.
        `subkey`, `limit` and `after` are as for `get`, and apply to each key.
        """
        keys, part = _column("keys", keys), _part(subkey, limit, after)
        call = self._node.get_many(
            keys, latest, sufficient_expiration_time, part, timeout, self._is_detailed
        )
        return deliver(call, return_future)


class Outcomes(Records[StoreOutcome, GetOutcome]):
    """A node's stores and reads, with results that say what happened. See `DHT.outcomes`."""

    _is_detailed = True

    def __init__(self, node: _native.Node) -> None:
        self._detailed_node = node

    @property
    def _node(self) -> _native.Node:
        return self._detailed_node
