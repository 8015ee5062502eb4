"""hivemind's DHTNode, with our node and control server in place of its own and of the Go daemon."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import logging
import os
import secrets
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from hivemind.dht.node import DEFAULT_NUM_WORKERS, Blacklist, DHTNode
from hivemind.dht.routing import DHTID
from hivemind.dht.validation import DHTRecord
from hivemind.p2p import P2P, P2PDaemonError
from hivemind.p2p.p2p_daemon import Multiaddr
from hivemind.utils.timed_storage import ValueWithExpiration

from .. import _native
from .._dht import DHT
from .._errors import Error, TimedOutError, UnreachableError
from .._future import Future
from .._records import CALL_TIMEOUT
from . import _like_go, _options, _orphans
from ._log import logger
from ._protocol import DHTProtocol

if TYPE_CHECKING:
    from .._native import Row

# Our holders take no infinite expiration, so the start of the year 2100 stands for it.
NEVER = 4102444800.0

serializer = DHTProtocol.serializer
create_stock_node = DHTNode.create.__func__


class QuietDHT(DHT):
    """Programs show nothing of the daemon's log but its errors, unless they are being debugged."""

    @property
    def _log_level(self) -> int:
        return logging.DEBUG if logger.isEnabledFor(logging.DEBUG) else logging.ERROR


class Node(DHTNode):
    """store(), get(), get_many() and find_nearest_nodes() are hivemind's, on top of these."""

    @classmethod
    async def start(cls, given: dict[str, Any]) -> Node:
        self: Node = cls(_initialized_with_create=True)
        self._parts = contextlib.AsyncExitStack()
        try:
            await self._start_parts(_options.translate(given), given.get("record_validator"))
        except BaseException as error:
            await self._parts.aclose()
            if isinstance(error, Error):
                raise P2PDaemonError(f"Daemon failed to start: {error}") from error
            raise
        self.is_alive = True
        self.node_id, self.peer_id = self.protocol.node_id, self.p2p.peer_id
        self.num_replicas = self.protocol.num_replicas
        self.num_workers = given.get("num_workers", DEFAULT_NUM_WORKERS)
        self.blacklist = Blacklist(5.0, 2.0)
        return self

    async def _start_parts(self, options: dict[str, Any], validator: Any) -> None:
        identity_path = options.get("identity_path")
        if identity_path is not None and not os.path.isfile(identity_path):
            # hivemind reads only RSA keys, and the file may outlive this swap.
            logger.info("Generating new identity in %s", identity_path)
            P2P.generate_identity(identity_path)
        _like_go.raise_descriptor_limit()
        dht = QuietDHT(**options, await_ready=False)
        self._parts.push_async_callback(asyncio.to_thread, dht.shutdown)
        self._native = dht._node
        self.protocol = DHTProtocol(
            dht, options.get("num_replicas", 5), options.get("wait_timeout", 3.0)
        )
        # At once, since neighbours send a newcomer its records as it joins.
        self.protocol.record_validator = validator
        if dht.initial_peers:
            await self._join(options)

        address = Multiaddr(f"{P2P._UNIX_SOCKET_PREFIX}p2pd-{secrets.token_urlsafe(8)}.sock")
        path = str(address).removeprefix("/unix")
        self._parts.callback(_native.ControlServer(self._native, path).close)
        _orphans.remove_at_exit(path)
        self.p2p = self.protocol.p2p = await P2P.replicate(address)
        self._parts.push_async_callback(self.p2p.shutdown)

    async def _join(self, options: dict[str, Any]) -> None:
        try:
            await Future(self._native.join(options["startup_timeout"]))
        except (UnreachableError, TimedOutError) as error:
            message = f"failed to connect to bootstrap peers: {error}"
            if options.get("ensure_bootstrap_success", True):
                raise UnreachableError(message) from error
            logger.warning(message)

    async def shutdown(self) -> None:
        self.is_alive = False
        await self._parts.aclose()

    async def store_many(
        self,
        keys: Sequence[Any],
        values: Sequence[Any],
        expiration_time: float | Sequence[float],
        subkeys: Sequence[Any] | None = None,
        exclude_self: bool = False,
        await_all_replicas: bool = True,
        **tuning: Any,
    ) -> dict[Any, bool]:
        if exclude_self:
            _options.note_ignored("exclude_self")
        _note_tuning(tuning)
        if isinstance(expiration_time, int | float):
            expiration_time = [expiration_time] * len(keys)
        if subkeys is None:
            subkeys = [None] * len(keys)
        records = zip(keys, subkeys, values, expiration_time, strict=True)
        rows = [self._encode(*record) for record in records]
        errors = await Future(self._native.store_raw(rows, CALL_TIMEOUT))
        stored = {}
        for key, subkey, error in zip(keys, subkeys, errors, strict=True):
            if error is not None:
                logger.debug("Could not store %r: %s", key, error)
            stored[key if subkey is None else (key, subkey)] = error is None
        return stored

    async def get_many_by_id(
        self,
        key_ids: Collection[DHTID],
        sufficient_expiration_time: float | None = None,
        num_workers: int | None = None,
        beam_size: int | None = None,
        return_futures: bool = False,
    ) -> dict[DHTID, Any]:
        _note_tuning({"beam_size": beam_size})
        key_ids = list(key_ids)
        if return_futures:
            reads = {it: self._read([it], sufficient_expiration_time) for it in key_ids}
            return {it: asyncio.create_task(_only_one(read)) for it, read in reads.items()}
        found = await self._read(key_ids, sufficient_expiration_time)
        return dict(zip(key_ids, found, strict=True))

    async def _read(self, key_ids: list[DHTID], enough: float | None) -> list[Any]:
        call = self._native.get_raw(map(bytes, key_ids), enough or None, CALL_TIMEOUT)
        return [self._decode(rows) for rows in await Future(call)]

    def _encode(self, key: Any, subkey: Any, value: Any, expiration: float) -> Row:
        key_id, subkey = bytes(DHTID.generate(source=key)), serializer.dumps(subkey)
        expiration = min(float(expiration), NEVER)
        record = DHTRecord(key_id, subkey, serializer.dumps(value), expiration)
        return key_id, subkey, self.protocol.record_validator.sign_value(record), expiration

    def _decode(self, rows: list[tuple[Row, float]] | Error) -> ValueWithExpiration | None:
        if isinstance(rows, Error):
            logger.debug("A read failed: %s", rows)
            return None
        items = {}
        for row, ends in rows:
            record = DHTRecord(*row)
            try:
                value = serializer.loads(self.protocol.record_validator.bare_value(record))
                expiration = float("inf") if ends == NEVER else ends
                items[serializer.loads(record.subkey)] = ValueWithExpiration(value, expiration)
            except Exception as error:  # One peer's bad value must not hide those of the others.
                logger.warning("Skipping a value that hivemind cannot decode: %r", error)
        if not items or None in items:
            return items.get(None)
        return ValueWithExpiration(items, max(item.expiration_time for item in items.values()))


async def _only_one(read: Any) -> Any:
    [found] = await read
    return found


def _note_tuning(tuning: dict[str, Any]) -> None:
    # hivemind passes num_workers by itself, to bound the work of its own Python.
    for name, value in tuning.items():
        if value is not None and name != "num_workers":
            _options.note_ignored(name)


async def _create(cls: type[DHTNode], /, *arguments: Any, **options: Any) -> DHTNode:
    given = inspect.signature(create_stock_node).bind(cls, *arguments, **options).arguments
    given |= given.pop("kwargs", {})
    reasons = [name for name in _options.FOR_STOCK_NODE if given.get(name) is not None]
    if given.pop("cls") is not DHTNode:
        reasons.append(f"the subclass {cls.__name__}")
    if not reasons:
        return await Node.start(given)
    logger.info("hivemind's own DHTNode runs on hivekad's daemon, for %s", ", ".join(reasons))
    return await create_stock_node(cls, *arguments, **options)


def patch() -> None:
    # On the class, so that modules which have imported it already see the change.
    DHTNode.create = classmethod(_create)
