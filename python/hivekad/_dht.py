from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

from . import _lifetime, _mail, _native, _options
from ._errors import InvalidArgumentError, StoppedError, TimedOutError, UnreachableError
from ._lifetime import Closable, Running
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT, Outcomes, Records
from ._results import Holder, Peer, Record, Status, ValueWithExpiration
from ._validators import SigningKey, Validator, native_validator
from ._watch import Lease, Watch

Path = str | os.PathLike[str]
Texts = str | Iterable[object]


class DHT(Records[bool, ValueWithExpiration | None], Closable):
    """A node of a swarm, on threads of this process. Any thread may use it.

    It runs until shutdown(), the end of its `with` block, or the interpreter's exit. An address
    is a multiaddr or "HOST:PORT". hivemind's options for tuning are accepted and ignored.

    :param initial_peers: nodes to join through, of which one must answer. With none, it starts a
        swarm.
    :param start: if false, nothing happens before run_in_background().
    :param client_mode: stores and reads, but holds no records for others.
    :param host_maddrs: where to listen. The default is a free port on loopback.
    :param announce_maddrs: what to tell peers instead, as behind a forwarded port.
    :param identity_path: the node's private key, made if it is missing.
    :param data_dir: keeps the identity, the records and the known peers across restarts.
    :param sync: makes each write to `data_dir` wait for the disk.
    :param record_validators: see add_validators().
    :param signing_keys: it signs each record whose subkey has the tag of one of these.
    :param swarm_key_file: it talks only to peers that have this key, from `dhttool keygen`.
    :param swarm_key: or the content of such a file.
    :param allowed_peers: it talks only to these peer ids.
    :param num_replicas: how many nodes hold each record. Use one number throughout a swarm.
    :param wait_timeout: seconds that one peer may take over one request.
    :param limits: bounds by their names in docs/limits.md, such as {"max_value_bytes": 2**24}.
    :param no_listen: accepts no connections, which implies `client_mode`.
    :param use_relay: if false, it neither relays nor uses relays.
    :param use_auto_relay: while it cannot be dialled, it is reached through relays.
    :param trusted_relays: relays to try first.
    :param force_reachability: "public" or "private", in place of asking its peers.
    :param await_ready: if false, it joins in the background.
    :param ensure_bootstrap_success: if false, a failed join is no error, and it keeps trying.
    :param startup_timeout: seconds to wait for the join.
    :param shutdown_timeout: seconds that shutdown() waits for running handlers.
    :param stop_timeout: seconds that shutdown() may then spend on handing records to other nodes.
    """

    def __init__(
        self,
        initial_peers: Texts | None = None,
        *,
        start: bool = True,
        client_mode: bool = False,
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
        use_auto_relay: bool = False,
        trusted_relays: Texts | None = None,
        force_reachability: str | None = None,
        await_ready: bool = True,
        ensure_bootstrap_success: bool = True,
        startup_timeout: float = CALL_TIMEOUT,
        shutdown_timeout: float = 3.0,
        stop_timeout: float = 60.0,
        **ignored: object,
    ) -> None:
        _options.check_others(ignored)
        listen = _options.texts("/ip4/127.0.0.1/tcp/0" if host_maddrs is None else host_maddrs)
        allowed = _options.texts(allowed_peers)
        if allowed_peers is not None and not allowed:
            raise InvalidArgumentError("allowed_peers is empty; None lets every peer in")
        self.initial_peers = _options.texts(initial_peers)
        self.client_mode = bool(client_mode or no_listen or not listen)
        self.shutdown_timeout = shutdown_timeout
        self._options = {
            "initial_peers": self.initial_peers,
            "client_mode": self.client_mode,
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
            "limits": dict(limits or {}),
            "use_relay": use_relay,
            "use_auto_relay": use_auto_relay,
            "trusted_relays": _options.texts(trusted_relays),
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
        _mail.start()
        level = _mail.logger.getEffectiveLevel()
        self._started = Running(_native.start_node(self._options | {"log_level": level}))
        self._pid = os.getpid()
        try:
            if await_ready:
                self.wait_until_ready(timeout)
        except BaseException:
            self.shutdown()
            raise

    def wait_until_ready(self, timeout: float | None = None) -> None:
        """Returns once the node has joined. Otherwise it raises, with the reason for each peer."""
        node = self._node
        try:
            if self.initial_peers:
                node.join(self._startup_timeout if timeout is None else timeout).get()
        except (UnreachableError, TimedOutError):
            if self._must_join:
                raise

    def shutdown(self) -> None:
        """Closes all that uses the node, hands its records on, and frees its ports and folder.

        Calls under way raise StoppedError. It does nothing to a node inherited through fork().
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
        """Whether it is running, in this process."""
        return self._started in Running.all

    def join(self, timeout: float | None = None) -> None:
        """Waits until another thread has shut it down, as a seed's main thread would."""
        self._node.peer_id()  # Raises unless it was started, in this process.
        self._stopped.wait(timeout)

    @property
    def outcomes(self) -> Outcomes:
        """The same stores, removals and reads, with a StoreOutcome or GetOutcome each."""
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
        """Stores a record and goes on renewing it, until the lease is closed or the node stops.

        It is then removed, or with `linger` left to lapse. It outlives a crash by at most `ttl`,
        which is a number of seconds and not a time.
        """
        call = self._node.keep_alive(key, value, subkey, ttl, linger, timeout)
        return Lease(self._running, call.get())

    def watch(self, key: Any, *, min_subkeys: int = 0) -> Watch:
        """Begins to follow the key. The watch is silent until it has `min_subkeys` subkeys."""
        return Watch(self._node.watch(key, min_subkeys))

    def add_validators(self, record_validators: Iterable[Validator]) -> None:
        """Adds checks on each record that the node stores, is asked to hold, or reads.

        A function gets a Record. A false result is a refusal, and so is an exception, whose text
        reaches the writer. It runs on the node's loop, which stands still until it has had the GIL.
        """
        for validator in [native_validator(it) for it in record_validators]:
            self._node.add_validator(validator)

    @property
    def peer_id(self) -> PeerID:
        """The node's name."""
        return self._node.peer_id()

    def get_visible_maddrs(self, latest: bool = False) -> list[str]:
        """Addresses to give other nodes as their `initial_peers`. They are always the latest."""
        return self._node.addresses()

    def status(self) -> Status:
        """How the node is doing."""
        return self._node.status()

    def metrics(self) -> dict[str, Any]:
        """What the node has counted since it started, under the names of the C++ Metrics."""
        return self._node.metrics()

    def holders(self, key: Any, timeout: float | None = CALL_TIMEOUT) -> list[Holder]:
        """The nodes nearest to the key, nearest first, and what each of them has."""
        return self._node.holders(key, timeout).get()

    def scan(self) -> Iterator[Record]:
        """The live records that this node itself holds, in the order of their key ids.

        It is no snapshot: a record that arrives meanwhile may be left out.
        """
        position: bytes | None = bytes(20)
        while position is not None:
            records, position = self._node.scan(position).get()
            yield from records

    def peers(self) -> list[Peer]:
        """The routing table, nearest first."""
        return self._node.peers()

    def __repr__(self) -> str:
        return f"<hivekad.DHT {self.peer_id if self.is_alive() else 'that is not running'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DHT cannot be pickled: pass on get_visible_maddrs(), and start another")

    @property
    def _node(self) -> _native.Node:
        if self._started is None:
            raise StoppedError("the DHT has not been started: call run_in_background()")
        return self._started.node

    @property
    def _running(self) -> Running:
        """For a new part."""
        self._node.peer_id()  # Raises unless it was started, in this process.
        if self._started is None or not self.is_alive():
            raise StoppedError("the node has stopped")
        return self._started
