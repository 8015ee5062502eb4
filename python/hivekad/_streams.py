from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from . import _native
from ._errors import ForkError
from ._lifetime import Closable
from ._native import Tensor
from ._peer_id import PeerID
from ._records import CALL_TIMEOUT

MAX_BYTES = 4 << 30


class Stream(Closable):
    """A two-way byte stream between two peers. One thread may send while another receives.

    Data to send may be bytes, an array or a tensor, and is read in place unless it is on a GPU. A
    receive that times out or is interrupted loses nothing: the next receive of the same kind
    continues it. A send that times out or is interrupted ends the stream. Calls raise ClosedError
    once either side has closed the stream.
    """

    def __init__(self, native: _native.Stream) -> None:
        self._native = native

    @property
    def peer_id(self) -> PeerID:
        """The peer at the other end."""
        return self._native.peer_id()

    def write(self, data: object, timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends raw bytes, with no framing."""
        self._native.write(data, timeout)

    def read(self, max_bytes: int = 1 << 16, timeout: float | None = CALL_TIMEOUT) -> bytes:
        """Waits for at least one raw byte, and returns what has arrived, up to `max_bytes`."""
        return self._native.read(max_bytes, timeout)

    def send_bytes(self, message: object, timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends a length-prefixed message, as hivemind's send_raw_data does."""
        self._native.send_bytes(message, timeout)

    def receive_bytes(
        self, timeout: float | None = CALL_TIMEOUT, *, max_bytes: int = MAX_BYTES
    ) -> bytes:
        """Returns the next message. One over `max_bytes` is refused unread, and ends the stream."""
        return self._native.receive_bytes(max_bytes, timeout)

    def send(self, value: Any, timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends a value's msgpack as a message."""
        self.send_bytes(_native.pack(value), timeout)

    def receive(self, timeout: float | None = CALL_TIMEOUT, *, max_bytes: int = MAX_BYTES) -> Any:
        """Returns the next message, decoded from msgpack."""
        return _native.unpack(self.receive_bytes(timeout, max_bytes=max_bytes))

    def send_frames(self, frames: Iterable[object], timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends many buffers as one message, without joining them. hivemind cannot read it."""
        self._native.send_frames(list(frames), timeout)

    def receive_frames(
        self, timeout: float | None = CALL_TIMEOUT, *, max_bytes: int = MAX_BYTES
    ) -> list[memoryview]:
        """Returns the buffers of the next message from send_frames()."""
        return [memoryview(frame) for frame in self._native.receive_frames(max_bytes, timeout)]

    def send_tensors(self, tensors: Iterable[object], timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends arrays or tensors as frames, after one frame with their shapes and dtypes."""
        self._native.send_tensors(list(tensors), timeout)

    def receive_tensors(
        self, timeout: float | None = CALL_TIMEOUT, *, max_bytes: int = MAX_BYTES
    ) -> list[Tensor]:
        """Returns what send_tensors() sent. The tensors share the receive buffers' memory.

        A tensor that was on a GPU arrives in host memory, with that GPU's `device_index`.
        """
        return self._native.receive_tensors(max_bytes, timeout)

    def close(self) -> None:
        """Ends both directions. What has been sent still arrives."""
        with contextlib.suppress(ForkError):
            self._native.close()


class ItemStream(Closable):
    """One side of hivemind's streaming call: any number of items each way, as bytes.

    A `for` loop gives the other side's items, and waits up to 30 s for each.
    """

    def __init__(self, native: _native.ItemStream) -> None:
        self._native = native

    def send(self, item: object, timeout: float | None = CALL_TIMEOUT) -> None:
        """Sends an item."""
        self._native.send(item, timeout)

    def finish(self, timeout: float | None = CALL_TIMEOUT) -> None:
        """Tells the handler that the input is complete. Callers must do so, even after one item."""
        self._native.finish(timeout)

    def receive(
        self, timeout: float | None = CALL_TIMEOUT, *, max_bytes: int = MAX_BYTES
    ) -> bytes | None:
        """The next item, or None after the last."""
        return self._native.receive(max_bytes, timeout)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.receive, None)

    def close(self) -> None:
        """Closes the stream. On the caller's side, this cancels the handler."""
        with contextlib.suppress(ForkError):
            self._native.close()
