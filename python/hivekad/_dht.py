from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

from . import _environment, _lifetime, _native, _notifier, _options
from ._errors import (
    FOR_HIVEMIND,
    InvalidArgumentError,
    StoppedError,
    TimedOutError,
    UnreachableError,
)
from ._lifetime import Closable, Running
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT, Outcomes, Records
from ._results import Connection, Holder, Peer, Record, Status, ValueWithExpiration
from ._validators import SigningKey, Validator, native_validator
from ._watch import Lease, Watch

Path = str | os.PathLike[str]
Texts = str | Iterable[object]


class DHT(Records[bool, ValueWithExpiration | None], Closable):
    """A node of a swarm, on threads of this process. Any thread may use it.

    Each record is stored on its holders: the nodes whose ids are nearest to its key. The node runs
    until shutdown(), the end of its `with` block, or the interpreter's exit. An address is a
    multiaddr or "HOST:PORT". hivemind's tuning options are accepted and ignored.

    :param initial_peers: nodes to join through, of which one must answer. By default they are
        those in HIVEKAD_PEERS. With none, or with [], the node starts a new swarm.
    :param start: if false, nothing happens before run_in_background().
    :param client_mode: if true, the node can store and read, but holds no records for others.
    :param transport_only: if true, the node has calls and streams, and takes no part in the DHT.
    :param host_maddrs: where to listen. By default that is where the swarm is: on loopback, and
        on all interfaces once the node has a peer on another machine.
    :param announce_maddrs: addresses to give peers instead, as when behind a forwarded port.
    :param identity_path: the file of the node's private key, created if it is missing.
    :param data_dir: a folder that keeps the identity, records and known peers across restarts.
    :param sync: makes each write to `data_dir` wait for the disk.
    :param record_validators: see add_validators().
    :param signing_keys: the node signs each record whose subkey has the owner tag of one of these.
    :param swarm_key_file: a key from `dhttool keygen`. The node talks only to peers that have it.
        By default it is the file that HIVEKAD_SWARM_KEY_FILE names, and "" means no key.
    :param swarm_key: the content of such a file, as an alternative to `swarm_key_file`.
    :param allowed_peers: if given, the node talks only to these peer ids.
    :param num_replicas: how many nodes hold each record. Use one number throughout a swarm.
    :param wait_timeout: seconds that a peer may take to answer one request.
    :param limits: bounds by their names in docs/limits.md, such as {"max_value_bytes": 2**24}.
    :param no_listen: if true, the node accepts no connections, which implies `client_mode`.
    :param use_relay: if false, the node neither relays for others nor uses relays.
    :param relay_service: if true, the node relays for peers that cannot be dialled.
    :param use_auto_relay: if true, a node that cannot be dialled is reached through relays.
    :param trusted_relays: relays to try first.
    :param hold_when_relayed: if true, a node that is reached through a relay holds records for
        others, even with `no_listen`.
    :param force_reachability: "public" or "private", instead of asking peers to dial back.
    :param await_ready: if false, the node joins in the background.
    :param ensure_bootstrap_success: if false, a failed join does not raise, and is retried.
    :param startup_timeout: seconds to wait for the join.
    :param shutdown_timeout: seconds that shutdown() waits for running handlers.
    :param stop_timeout: seconds that shutdown() may then spend on handing records to other nodes.
    :param seed_retry: the most seconds between tries at an initial peer that does not answer.
    """

    def __init__(
        self,
        initial_peers: Texts | None = None,
        *,
        start: bool = True,
        client_mode: bool = False,
        transport_only: bool = False,
        host_maddrs: Texts | None = None,
        announce_maddrs: Texts | None = None,
        identity_path: Path | None = None,
        data_dir: Path | None = None,
        sync: bool = False,
        record_validators: Iterable[Validator] = (),
        signing_keys: Iterable[SigningKey] = (),
        swarm_key_file: Path | None = None,
        swarm_key: str | None = None,
        allowed_peers: Texts | None = None,
        num_replicas: int = 5,
        wait_timeout: float = 3.0,
        limits: Mapping[str, float] | None = None,
        no_listen: bool = False,
        use_relay: bool = True,
        relay_service: bool = False,
        use_auto_relay: bool = False,
        trusted_relays: Texts | None = None,
        hold_when_relayed: bool = False,
        force_reachability: str | None = None,
        await_ready: bool = True,
        ensure_bootstrap_success: bool = True,
        startup_timeout: float = CALL_TIMEOUT,
        shutdown_timeout: float = 3.0,
        stop_timeout: float = 60.0,
        seed_retry: float = 30.0,
        **ignored: object,
    ) -> None:
        _options.check_others(ignored)
        listen = _options.texts("auto" if host_maddrs is None else host_maddrs)
        allowed = _options.texts(allowed_peers)
        if allowed_peers is not None and not allowed:
            raise InvalidArgumentError("allowed_peers is empty; None lets every peer in")
        self._has_peers_from_environment = initial_peers is None
        self.initial_peers = (
            _environment.peers() if initial_peers is None else _options.texts(initial_peers)
        )
        if swarm_key_file is None and swarm_key is None:
            swarm_key_file = _environment.swarm_key_file()
        self.client_mode = bool(
            client_mode or ((no_listen or not listen) and not hold_when_relayed)
        )
        self.shutdown_timeout = shutdown_timeout
        self._options = {
            "initial_peers": self.initial_peers,
            "client_mode": self.client_mode,
            "transport_only": transport_only,
            "host_maddrs": [] if no_listen else listen,
            "announce_maddrs": _options.texts(announce_maddrs),
            "identity_path": identity_path,
            "data_dir": data_dir,
            "sync": sync,
            "record_validators": [native_validator(it) for it in record_validators],
            "signing_keys": [key._native for key in signing_keys],
            "swarm_key_file": swarm_key_file,
            "swarm_key": swarm_key or "",
            "allowed_peers": allowed,
            "num_replicas": num_replicas,
            "wait_timeout": wait_timeout,
            "stop_timeout": stop_timeout,
            "seed_retry": seed_retry,
            "limits": dict(limits or {}),
            "use_relay": use_relay,
            "relay_service": relay_service,
            "use_auto_relay": use_auto_relay,
            "trusted_relays": _options.texts(trusted_relays),
            "hold_when_relayed": hold_when_relayed,
            "is_public": _options.is_public(force_reachability),
        }
        self._must_join = ensure_bootstrap_success
        self._startup_timeout = startup_timeout
        self._started: Running | None = None
        self._stopped = threading.Event()
        if start:
            self.run_in_background(await_ready)

    def run_in_background(self, await_ready: bool = True, timeout: float | None = None) -> None:
        """Starts a node that was made with `start=False`. If the join fails, it stops again."""
        if self._started is not None:
            raise RuntimeError("a DHT can be started only once")
        if Running.is_exiting:
            raise StoppedError("the interpreter is exiting")
        _notifier.start()
        self._started = Running(_native.start_node(self._options | {"log_level": self._log_level}))
        self._pid = os.getpid()
        try:
            if await_ready:
                self.wait_until_ready(timeout)
        except BaseException:
            self.shutdown()
            raise

    def wait_until_ready(self, timeout: float | None = None) -> None:
        """Waits until the node has joined. A failure says why each initial peer did not work."""
        node = self._node
        try:
            if self.initial_peers:
                node.join(self._startup_timeout if timeout is None else timeout).get()
        except (UnreachableError, TimedOutError) as error:
            if not self._must_join:
                return
            if self._has_peers_from_environment:
                raise type(error)(f"{_environment.PEERS}: {error}") from None
            raise

    def shutdown(self) -> None:
        """Closes all that uses the node, hands its records over, and frees its ports and folder.

        Calls in progress raise StoppedError. On a node inherited through fork(), this does nothing.
        """
        if self._started is not None and self._pid == os.getpid():
            try:
                _lifetime.stop([self._started], self.shutdown_timeout)
            finally:
                self._stopped.set()

    def close(self) -> None:
        """The same as shutdown()."""
        self.shutdown()

    def is_alive(self) -> bool:
        """Whether the node is running in this process."""
        return self._started in Running.all

    def join(self, timeout: float | None = None) -> None:
        """Waits until another thread calls shutdown(), like Thread.join(). It joins no swarm."""
        self._node.peer_id()  # Raises unless it was started, in this process.
        self._stopped.wait(timeout)

    @property
    def outcomes(self) -> Outcomes:
        """The same store, remove and get methods, which return a StoreOutcome or GetOutcome."""
        return Outcomes(self._node)

    def keep_alive(
        self,
        key: Any,
        value: Any,
        ttl: float = 30.0,
        subkey: Any = None,
        *,
        linger: bool = False,
        timeout: float | None = CALL_TIMEOUT,
    ) -> Lease:
        """Stores a record and renews it until the returned Lease is closed or the node stops.

        The record is then removed or, with `linger`, left to expire. It outlives a crash by at most
        `ttl`, which is a number of seconds and not an expiration time.
        """
        call = self._node.keep_alive(key, value, subkey, ttl, linger, timeout)
        return Lease(self._running, call.get())

    def watch(self, key: Any, *, min_subkeys: int = 0) -> Watch:
        """Watches the key for changes. Nothing is reported until it has `min_subkeys` subkeys."""
        return Watch(self._node.watch(key, min_subkeys))

    def add_validators(self, record_validators: Iterable[Validator]) -> None:
        """Adds checks on each record that the node stores, is asked to hold, or reads.

        Each is a RecordSchema, or a function that takes a Record. A function rejects the record by
        returning false or by raising, and the exception's text reaches the writer. It runs on the
        node's event loop, so the whole node pauses while it waits for the GIL.
        """
        for validator in [native_validator(it) for it in record_validators]:
            self._node.add_validator(validator)

    @property
    def peer_id(self) -> PeerID:
        """The node's libp2p peer id."""
        return self._node.peer_id()

    def get_visible_maddrs(self, latest: bool = False) -> list[str]:
        """Addresses for other nodes' `initial_peers`. They are current, whatever `latest` is."""
        return self._node.addresses()

    def status(self) -> Status:
        """Returns the node's health and the size of its routing table and its store."""
        return self._node.status()

    def metrics(self) -> dict[str, Any]:
        """What the node has counted since it started, under the names of the C++ Metrics."""
        return self._node.metrics()

    def holders(self, key: Any, timeout: float | None = CALL_TIMEOUT) -> list[Holder]:
        """Returns the nodes nearest to the key, nearest first, with each one's version of it."""
        return self._node.holders(key, timeout).get()

    def scan(self) -> Iterator[Record]:
        """The live records that this node itself holds, in the order of their key ids.

        A scan is not a snapshot: a record that arrives meanwhile may be left out.
        """
        position: bytes | None = bytes(20)
        while position is not None:
            records, position = self._node.scan(position).get()
            yield from records

    def peers(self) -> list[Peer]:
        """Returns the peers in the routing table, nearest to this node first."""
        return self._node.peers()

    def connections(self) -> list[Connection]:
        """Returns the path to each connected peer, including those that hold no records."""
        return self._node.connections()

    def __repr__(self) -> str:
        return f"<hivekad.DHT {self.peer_id if self.is_alive() else 'that is not running'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DHT cannot be pickled: pass on get_visible_maddrs(), and start another")

    if not TYPE_CHECKING:  # A checker would take any attribute for granted.

        def __getattr__(self, name):
            if name in ("num_workers", "replicate_p2p", "run_coroutine"):
                raise AttributeError(f"a hivekad.DHT has no {name}. {FOR_HIVEMIND}")
            return object.__getattribute__(self, name)

    @property
    def _log_level(self) -> int:
        return _notifier.logger.getEffectiveLevel()

    @property
    def _node(self) -> _native.Node:
        if self._started is None:
            raise StoppedError("the DHT has not been started: call run_in_background()")
        return self._started.node

    @property
    def _running(self) -> Running:
        """The running node, for attaching a new Part to. It raises if the node has stopped."""
        self._node.peer_id()  # Raises unless it was started, in this process.
        if self._started is None or not self.is_alive():
            raise StoppedError("the node has stopped")
        return self._started
