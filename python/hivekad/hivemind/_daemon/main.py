"""Stands in for hivemind's Go daemon: a node that is only a transport, and its control socket."""

import contextlib
import json
import logging
import os
import signal
import sys
import time
from datetime import datetime, timezone
from typing import NoReturn

from ..._dht import DHT
from ..._errors import Error, UnreachableError
from ..._native import ControlServer
from ..._notifier import logger
from .._like_go import raise_descriptor_limit
from . import flags as go_flags

# Seconds between looks at the parent and the clients. PR_SET_PDEATHSIG would be quicker, but it
# also fires when only the thread that started us ends.
TICK = 0.1
GO_LEVELS = {"DEBUG": logging.DEBUG, "INFO": logging.INFO, "WARN": logging.WARNING}


class GoLogFormatter(logging.Formatter):
    """Writes the JSON lines that hivemind turns back into records of its own log."""

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, timezone.utc)
        return json.dumps(
            {
                "level": record.levelname.lower(),
                "ts": moment.isoformat(timespec="microseconds"),
                "logger": "hivekad",
                "caller": "hivekad",
                "msg": record.getMessage(),
            }
        )


def start_log() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(GoLogFormatter())
    logger.addHandler(handler)
    level = os.environ.get("GOLOG_LOG_LEVEL", "WARN").upper()
    logger.setLevel(GO_LEVELS.get(level, logging.ERROR))


def is_told_to_stop(parent: int, wait: float) -> bool:
    return signal.sigtimedwait({signal.SIGTERM}, wait) is not None or os.getppid() != parent


def join(dht: DHT, parent: int) -> bool:
    """Returns False if the daemon was told to stop first."""
    joining = dht._node.join(None)
    while not joining.wait(TICK):
        if is_told_to_stop(parent, 0):
            return False
    try:
        joining.result()
    except UnreachableError as error:
        raise UnreachableError(f"failed to connect to bootstrap peers: {error}") from None
    return True


def announce(dht: DHT, socket_address: str) -> None:
    addresses = [address.rpartition("/p2p/")[0] for address in dht.get_visible_maddrs()]
    lines = [f"Control socket: {socket_address}", f"Peer ID: {dht.peer_id}", "Peer Addrs:"]
    # In one write, so that no line of the log comes between them.
    os.write(sys.stdout.fileno(), os.fsencode("\n".join([*lines, *addresses, ""])))


def wait_until_unused(server: ControlServer, parent: int, idle_timeout: float) -> None:
    start = time.monotonic()
    while not is_told_to_stop(parent, TICK):
        open_now, total = server.sessions()
        is_late = 0 < idle_timeout < time.monotonic() - start
        if open_now == 0 and (total > 0 or is_late):
            return


def serve(parent: int, arguments: list[str]) -> None:
    flags = go_flags.parse(arguments)
    for warning in go_flags.ignored(flags):
        logger.warning("%s", warning)
    with DHT(await_ready=False, **go_flags.node_options(flags)) as dht:
        if not join(dht, parent):
            return
        server = ControlServer(dht._node, flags.listen.removeprefix("/unix"))
        with contextlib.closing(server):
            announce(dht, flags.listen)
            wait_until_unused(server, parent, flags.idleTimeout)


def main(parent: int, arguments: list[str]) -> NoReturn:
    """Runs until SIGTERM, the end of the process `parent`, or the end of the last client."""
    # Before any thread starts, so that only sigtimedwait() gets the signal.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    raise_descriptor_limit()
    start_log()
    try:
        serve(parent, arguments)
    except (Error, OSError) as error:
        # hivemind reports the last line, so the log must not add another.
        logging.disable()
        with contextlib.suppress(OSError):
            print(error, file=sys.stderr, flush=True)
        os._exit(1)
    # A normal exit would wait for the log, whose pipe may be full with nobody left to read it.
    os._exit(0)
