"""Puts our all-reduce under hivemind's averager. Matchmaking stays hivemind's own.

hivemind's client opens and accepts the streams, and hands their sockets to a native round. Each
round is judged by itself, so one that we cannot run, and its streams, go through hivemind's code.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

from .. import _native
from ._averaging_plan import PLAN_NEEDS, native_round
from ._averaging_streams import Replay, detach, read_group_id
from ._log import logger
from ._names import find

_AVERAGER = "hivemind.averaging.averager"
_METHODS = "_run_allreduce_inplace_", "rpc_aggregate_part", "add_p2p_handlers", "_get_handle_name"
_NEEDS = {
    _AVERAGER: [
        "AllReduceRunner",
        "get_dht_time",
        *(f"DecentralizedAverager.{name}" for name in _METHODS),
    ],
    "hivemind.p2p": ["P2P.call_binary_stream_handler"],
    "hivemind.proto.averaging_pb2": ["AveragingData", "PROTOCOL_VIOLATION"],
    **PLAN_NEEDS,
}
# Attributes of instances, each with a method of its class that is known to use it.
_ATTRIBUTES = {
    (_AVERAGER, "DecentralizedAverager._run_allreduce_inplace_"): [
        "_p2p",
        "prefix",
        "_running_groups",
        "_averaging_alpha",
        "_state_updated",
    ],
    (_AVERAGER, "DecentralizedAverager.rpc_aggregate_part"): ["_pending_groups_registered"],
    (_AVERAGER, "DecentralizedAverager._shutdown"): ["client_mode"],
    ("hivemind.p2p", "P2P.add_binary_stream_handler"): ["_client"],
    ("hivemind.p2p.p2p_daemon_bindings.p2pclient", "Client.stream_handler"): ["control"],
    ("hivemind.p2p.p2p_daemon_bindings.control", "ControlClient._handler"): ["handlers"],
}

# How often a stream that waits for its round looks whether the round was given up, in seconds.
_RECHECK_PERIOD = 0.5

_StreamHandler = Callable[[Any, Any, asyncio.StreamWriter], Awaitable[None]]


def missing() -> list[str]:
    """Names what patch() needs and does not find in the installed hivemind. It changes nothing."""
    needed = [f"{module}:{path}" for module, paths in _NEEDS.items() for path in paths]
    absent = [name for name in needed if find(name) is None]
    for (module, path), attributes in _ATTRIBUTES.items():
        method = find(f"{module}:{path}")
        code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
        owner = f"{module}:{path.split('.')[0]}"
        absent += [f"{owner}.{it}" for it in attributes if code is None or it not in code.co_names]
    return absent


def patch() -> None:
    """Replaces the data path of all averagers that start later. A second call does nothing."""
    module = importlib.import_module(_AVERAGER)
    base = module.DecentralizedAverager
    if hasattr(base._run_allreduce_inplace_, "is_native"):
        return
    stock_run, stock_add_handlers = base._run_allreduce_inplace_, base.add_p2p_handlers
    stock_handler, stock_runner = base.rpc_aggregate_part, module.AllReduceRunner

    def has_own_data_path(averager: Any) -> bool:
        is_stock = type(averager).rpc_aggregate_part is stock_handler
        return not is_stock or module.AllReduceRunner is not stock_runner

    @functools.wraps(stock_run)
    async def run_allreduce(
        self: Any,
        tensors: Sequence[Any],
        group_info: Any,
        group_id: bytes | None = None,
        **options: Any,
    ) -> None:
        group_id = group_info.group_id if group_id is None else group_id
        native = None
        gets_streams = self.client_mode or hasattr(self, "_has_native_handler")
        if gets_streams and group_id in self._running_groups and not has_own_data_path(self):
            native = native_round(self, tensors, group_info.peer_ids, group_id, options)
        if native is None:
            await stock_run(self, tensors, group_info, group_id, **options)
            return
        runner = _Runner(native, group_info.peer_ids)
        self._running_groups[group_id].set_result(runner)
        await runner.run(self._p2p, self._get_handle_name(self.prefix, "rpc_aggregate_part"))
        self.last_updated = module.get_dht_time()
        self._state_updated.set()

    @functools.wraps(stock_add_handlers)
    async def add_handlers(self: Any, p2p: Any, *arguments: Any, **options: Any) -> None:
        await stock_add_handlers(self, p2p, *arguments, **options)
        if not has_own_data_path(self):
            handlers = p2p._client.control.handlers
            name = self._get_handle_name(options.get("namespace"), "rpc_aggregate_part")
            handlers[name] = functools.partial(_accept, self, handlers[name])
            self._has_native_handler = True

    vars(run_allreduce)["is_native"] = True
    base._run_allreduce_inplace_ = run_allreduce
    base.add_p2p_handlers = add_handlers


class _Runner:
    """Stands where hivemind keeps a round's AllReduceRunner."""

    def __init__(self, native: _native.HivemindRound, peers: Sequence[Any]) -> None:
        self._native = native
        self._peers = list(peers)

    async def run(self, p2p: Any, handler: str) -> None:
        opening = [
            asyncio.create_task(self._open(p2p, handler, peer)) for peer in self._native.reducers()
        ]
        try:
            losses = await _in_thread(self._native.run)
        except BaseException:
            # The caller is about to unlock the tensors.
            self._native.cancel()
            raise
        finally:
            for task in opening:
                task.cancel()
        for loss in losses:
            # The native round knows its peers only by their places.
            _, place, rest = loss.split(" ", 2)
            peer = self._peers[int(place)]
            logger.warning("averaging in a group of %d: peer %s %s", len(self._peers), peer, rest)
        if self._native.owes_replies():
            # Not a daemon, so that an averager that shuts down now still answers its slow senders.
            threading.Thread(target=self._native.deliver_replies, daemon=False).start()

    async def _open(self, p2p: Any, handler: str, peer: int) -> None:
        try:
            _, reader, writer = await p2p.call_binary_stream_handler(self._peers[peer], handler)
            self._native.add_stream(True, peer, *await detach(reader, writer))
        except Exception as error:
            self._native.fail_stream(True, peer, f"no stream could be opened: {error!r}")

    async def accept(
        self, sender: Any, head: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        if sender not in self._peers:
            writer.close()
            return
        peer = self._peers.index(sender)
        try:
            socket, received = await detach(reader, writer)
            self._native.add_stream(False, peer, socket, head + received)
        except OSError as error:
            writer.close()
            self._native.fail_stream(False, peer, f"its stream broke: {error!r}")

    async def rpc_aggregate_part(self, stream: Any, context: Any) -> AsyncIterator[Any]:
        """hivemind's handler calls this for a stream that did not begin as a sender's does."""
        messages = importlib.import_module("hivemind.proto.averaging_pb2")
        yield messages.AveragingData(code=messages.PROTOCOL_VIOLATION)


async def _accept(
    averager: Any,
    stock: _StreamHandler,
    info: Any,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    try:
        head, group_id = await read_group_id(reader)
    except (asyncio.IncompleteReadError, OSError):
        writer.close()
        return
    runner = None if group_id is None else await _runner_of(averager, group_id)
    if isinstance(runner, _Runner):
        await runner.accept(info.peer_id, head, reader, writer)
    else:
        await stock(info, Replay(head, reader), writer)


async def _runner_of(averager: Any, group_id: bytes) -> object:
    groups = averager._running_groups
    if group_id not in groups:
        # A sender may hear from the group's leader before we do.
        await averager._pending_groups_registered.wait()
    # hivemind drops the future of a round that never began, and leaves it pending.
    while (future := groups.get(group_id)) is not None and not future.done():
        await asyncio.wait([future], timeout=_RECHECK_PERIOD)
    return None if future is None or future.cancelled() else future.result()


async def _in_thread(work: Callable[[], list[str]]) -> list[str]:
    """The loop's executor would keep the process from ending in the middle of a round."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[list[str]] = loop.create_future()

    def finish(setter: Callable[[Any], None], outcome: object) -> None:
        if not future.done():
            setter(outcome)

    def run() -> None:
        outcome: tuple[Callable[[Any], None], object]
        try:
            outcome = future.set_result, work()
        except Exception as error:
            outcome = future.set_exception, error
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(finish, *outcome)

    threading.Thread(target=run, name="hivekad all-reduce", daemon=True).start()
    return await future
