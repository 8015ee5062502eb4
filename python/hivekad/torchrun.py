"""torchrun's rendezvous on a Group. See docs/pytorch.md. Only this module imports torch."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable
from datetime import timedelta

from torch.distributed import DistError, TCPStore
from torch.distributed.elastic.rendezvous import (
    RendezvousClosedError,
    RendezvousConnectionError,
    RendezvousError,
    RendezvousHandler,
    RendezvousInfo,
    RendezvousParameters,
    RendezvousStoreInfo,
    RendezvousTimeoutError,
)

from . import _agent_node
from ._errors import ClosedError, Error, RefusedError, TimedOutError, UnreachableError
from ._group import Generation, Group

logger = logging.getLogger("hivekad")

SUCCEEDED = "the job has succeeded"
# Seconds between looks at what the group is waiting for, which is logged when it changes.
REPORT_PERIOD = 2.0
# For reaching rank 0's store, and then for each of the agent's waits on it.
CONNECT_TIMEOUT = timedelta(seconds=5)
STORE_TIMEOUT = timedelta(seconds=60)


class Handler(RendezvousHandler):  # type: ignore[misc]
    """Each agent is a member of one group, and each generation is one start of the workers."""

    def __init__(self, parameters: RendezvousParameters) -> None:
        self._parameters = parameters
        self._join_timeout = float(parameters.get("join_timeout", 600))
        self._dht = _agent_node.start_node(parameters.endpoint, parameters.get_as_bool("is_host"))
        self._group = Group(
            self._dht,
            f"torchrun/{parameters.run_id}",
            parameters.min_nodes,
            parameters.max_nodes,
            allow_minority=parameters.get_as_bool("allow_minority", False),
            gather=float(parameters.get("last_call_timeout", 10)),
            patience=float(parameters.get("patience", 8)),
        )
        self._has_had_peers = False
        self._generation: Generation | None = None
        self._store: TCPStore | None = None

    def get_backend(self) -> str:
        return "hivekad"

    def get_run_id(self) -> str:
        return str(self._parameters.run_id)

    @property
    def use_agent_store(self) -> bool:
        return True

    def next_rendezvous(self) -> RendezvousInfo:
        deadline = time.monotonic() + self._join_timeout
        while True:
            # Any agent may turn out to be rank 0, so each brings the port of a new store. The last
            # one stays open until all have joined again, since a slow agent may still be using it.
            server = TCPStore(
                "localhost", 0, is_master=True, timeout=STORE_TIMEOUT, wait_for_workers=False
            )
            generation = self._join([server.port, self._parameters.local_addr], deadline)
            port, host = generation.values[0]
            try:
                host = host or self._group.host_of(0)
                self._store = server if generation.rank == 0 else _connect(host, port)
            except (Error, DistError) as error:
                if time.monotonic() >= deadline:
                    raise RendezvousConnectionError(f"cannot reach rank 0: {error}") from error
                logger.warning("cannot reach rank 0, and will try a new generation: %s", error)
                continue
            self._generation = generation
            addresses = RendezvousStoreInfo(host, port)
            return RendezvousInfo(self._store, generation.rank, generation.size, addresses)

    def _join(self, value: object, deadline: float) -> Generation:
        reported = ""
        while True:
            try:
                if not self._has_had_peers and not self._dht.status().healthy:
                    self._dht.wait_until_ready(REPORT_PERIOD)
                self._has_had_peers = True
                return self._group.join(value, REPORT_PERIOD)
            except UnreachableError as error:
                reason = f"an endpoint: {error}"
                time.sleep(0.2)
            except TimedOutError:
                reason = self._group.status().waiting_for or "an endpoint to answer"
            except ClosedError as error:
                if self._generation is None and self._group.status().dissolution == SUCCEEDED:
                    logger.warning("%s on other hosts", SUCCEEDED)
                    # torchrun fails with a traceback after any exception that it has for this.
                    raise SystemExit(0) from None
                raise RendezvousClosedError(str(error)) from None
            except RefusedError as error:
                raise RendezvousError(str(error)) from None
            if time.monotonic() >= deadline:
                raise RendezvousTimeoutError(
                    f"timed out after {self._join_timeout:g} s waiting for {reason}"
                )
            if reason != reported:
                logger.warning("waiting for %s", reported := reason)

    def num_nodes_waiting(self) -> int:
        """Any number but 0 makes the agent restart its workers, at no cost to --max-restarts."""
        status = self._group.status()
        if self._generation is None or status.is_running or status.is_dissolved:
            return 0
        logger.warning("generation %d ended: %s", self._generation.number, status.ended_because)
        return 1

    def is_closed(self) -> bool:
        return not self._dht.is_alive() or self._group.status().is_dissolved

    def set_closed(self) -> None:
        self._group.dissolve("an agent closed the rendezvous")

    def shutdown(self) -> bool:
        """Ends the job for those who wait for a place if it has succeeded, and otherwise leaves."""
        # torchrun calls this from a `finally`, where an exception is the only sign of a failure.
        if self._dht.is_alive() and sys.exc_info()[0] is None:
            if self._group.status().is_running:
                self._group.dissolve(SUCCEEDED)
            self._finish_with_store()
        self._dht.shutdown()
        return True

    def _finish_with_store(self) -> None:
        """Rank 0 keeps its store open until the others are out of torchrun's exit barrier."""
        if self._generation is None or self._store is None:
            return
        keys = [f"hivekad/finished/{rank}" for rank in range(self._generation.size)]
        with contextlib.suppress(DistError):
            self._store.set(keys[self._generation.rank], "")
            if self._generation.rank == 0:
                self._store.wait(keys, CONNECT_TIMEOUT)


def _connect(host: str, port: int) -> TCPStore:
    store = TCPStore(host, port, is_master=False, timeout=CONNECT_TIMEOUT)
    store.set_timeout(STORE_TIMEOUT)
    return store


def handler_creator() -> Callable[[RendezvousParameters], RendezvousHandler]:
    """The entry point that torchrun loads."""
    return Handler
