from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, overload

from . import _native, _options
from ._dht import DHT
from ._future import Future, deliver
from ._lifetime import Part
from ._notifier import logger
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT
from ._streams import ItemStream, Stream
from ._validators import require_plain_function


class Caller:
    """Who is calling a handler."""

    def __init__(self, peer_id: PeerID, stop: _native.StopToken) -> None:
        self.peer_id = peer_id
        """The caller's id, as authenticated by the connection's handshake."""
        self._stop = stop

    @property
    def cancelled(self) -> bool:
        """Whether the caller has cancelled or disconnected, or the endpoint is closing."""
        return self._stop.requested()


def _serving(
    name: str, handler: Callable[[Caller, Any], object], wrap: Callable[[Any], object] | None = None
) -> _native.Handler:
    require_plain_function(handler)

    def serve(peer: bytes, stop: _native.StopToken, request: Any) -> object:
        try:
            return handler(Caller(PeerID(peer), stop), wrap(request) if wrap else request)
        except Exception:
            # Not a warning, since any peer can cause it. The caller is told.
            logger.debug("the handler %r failed", name, exc_info=True)
            raise

    return serve


def _callee(peer: object, addresses: Iterable[object]) -> list[str]:
    return [str(peer), *_options.texts(addresses)]


class Endpoint(Part[_native.Endpoint]):
    """Serves named handlers on a node, and calls those of other peers, stock hivemind included.

    Handlers run on the endpoint's own threads, so they may block and make calls. A handler's
    exception reaches its caller as a HandlerError. A `peer` is a peer id or an address. With a peer
    id, `addresses` are optional hints that save looking it up. No call is ever retried.

    :param max_threads: how many threads may run handlers. One peer may occupy half of them.
    :param max_waiting_calls: how many calls may wait for a thread. Further calls are refused.
    :param max_message_bytes: the largest request to a value or unary handler, and the largest reply
        to call().
    """

    def __init__(
        self,
        dht: DHT,
        *,
        max_threads: int = 256,
        max_waiting_calls: int = 4096,
        max_message_bytes: int = 256 << 20,
    ) -> None:
        running = dht._running
        native = _native.open_endpoint(
            running.node, max_threads, max_waiting_calls, max_message_bytes
        )
        super().__init__(running, native)

    def add_handler(self, name: str, handler: Callable[[Caller, Any], Any]) -> None:
        """Serves call(): one value each way. A node has only one handler for each name."""
        self._native.add_handler(name, _serving(name, handler))

    def add_unary_handler(self, name: str, handler: Callable[[Caller, bytes], bytes]) -> None:
        """Serves call_unary(): bytes, under 4 MiB each way. hivemind peers send protobuf."""
        self._native.add_unary_handler(name, _serving(name, handler))

    def add_stream_handler(self, name: str, handler: Callable[[Caller, Stream], object]) -> None:
        """Serves open_stream(). The stream is closed when the handler returns."""
        self._native.add_stream_handler(name, _serving(name, handler, Stream))

    def add_streaming_handler(
        self, name: str, handler: Callable[[Caller, ItemStream], object]
    ) -> None:
        """Serves call_streaming(). The handler ends its output by returning."""
        self._native.add_streaming_handler(name, _serving(name, handler, ItemStream))

    def remove_handler(self, name: str) -> bool:
        """Returns whether there was such a handler. Calls that are in progress continue."""
        return self._native.remove_handler(name)

    @overload
    def call(
        self,
        peer: object,
        name: str,
        request: Any = ...,
        *,
        addresses: Iterable[object] = ...,
        timeout: float | None = ...,
        return_future: Literal[False] = ...,
    ) -> Any: ...
    @overload
    def call(
        self,
        peer: object,
        name: str,
        request: Any = ...,
        *,
        addresses: Iterable[object] = ...,
        timeout: float | None = ...,
        return_future: Literal[True],
    ) -> Future[Any]: ...
    def call(
        self,
        peer: object,
        name: str,
        request: Any = None,
        *,
        addresses: Iterable[object] = (),
        timeout: float | None = CALL_TIMEOUT,
        return_future: bool = False,
    ) -> Any:
        """Sends a value to a handler and returns its reply. Cancelling sets `Caller.cancelled`."""
        call = self._native.call(_callee(peer, addresses), name, request, timeout)
        return deliver(call, return_future)

    @overload
    def call_unary(
        self,
        peer: object,
        name: str,
        request: object,
        *,
        addresses: Iterable[object] = ...,
        timeout: float | None = ...,
        return_future: Literal[False] = ...,
    ) -> bytes: ...
    @overload
    def call_unary(
        self,
        peer: object,
        name: str,
        request: object,
        *,
        addresses: Iterable[object] = ...,
        timeout: float | None = ...,
        return_future: Literal[True],
    ) -> Future[bytes]: ...
    def call_unary(
        self,
        peer: object,
        name: str,
        request: object,
        *,
        addresses: Iterable[object] = (),
        timeout: float | None = CALL_TIMEOUT,
        return_future: bool = False,
    ) -> bytes | Future[bytes]:
        """Like hivemind's call_protobuf_handler, with the request and the reply as bytes."""
        call = self._native.call_unary(_callee(peer, addresses), name, request, timeout)
        return deliver(call, return_future)

    def open_stream(
        self,
        peer: object,
        name: str,
        *,
        addresses: Iterable[object] = (),
        timeout: float | None = CALL_TIMEOUT,
    ) -> Stream:
        """Opens a stream to another node's handler."""
        return Stream(self._native.open_stream(_callee(peer, addresses), name, timeout))

    def call_streaming(
        self,
        peer: object,
        name: str,
        *,
        addresses: Iterable[object] = (),
        timeout: float | None = CALL_TIMEOUT,
    ) -> ItemStream:
        """Begins hivemind's streaming call."""
        return ItemStream(self._native.call_streaming(_callee(peer, addresses), name, timeout))

    def wait_for_peers(self, count: int, timeout: float | None = CALL_TIMEOUT) -> list[PeerID]:
        """Waits until at least `count` peers are connected, and returns all connected peers."""
        return self._native.wait_for_peers(count, timeout)

    def _end(self, native: _native.Endpoint) -> _native.Call[None]:
        return native.close()
