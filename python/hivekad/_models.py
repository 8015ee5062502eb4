"""Offering a model under its schema hash, and fetching it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _native
from ._dht import DHT, Path
from ._errors import NotFoundError
from ._lifetime import Part
from ._records import CALL_TIMEOUT
from ._results import FetchedModel, ModelInfo, ModelOffer
from ._tensors import describe_tensors

Progress = Callable[[int, int], object]


@contextlib.contextmanager
def _reporting(progress: Progress | None) -> Iterator[Progress | None]:
    """Re-raises the callback's own exception, which crosses the C++ library only as text."""
    raised: list[BaseException] = []

    def report(done: int, total: int) -> None:
        try:
            if progress is not None:
                progress(done, total)
        except BaseException as error:
            raised.append(error)
            raise

    try:
        yield None if progress is None else report
    except RuntimeError:
        if raised:
            raise raised[0] from None
        raise


class ServedModel(Part[_native.ServedModel]):
    """Offers a model until it is closed.

    :param model: a state dict in host memory, which is not copied and must not change; or the path
        of a safetensors file, a sharded model's index or a model's folder.
    :param ttl: seconds that the offer stays in the DHT if this process dies.
    :param device: overrides the tensors' own, as in schema_hash(). So does `requires_grad`.
    :param progress: called with (bytes done, total bytes) while the model is first read.
    """

    def __init__(
        self,
        dht: DHT,
        model: Mapping[str, Any] | Path,
        *,
        version: int = 0,
        ttl: float = 30.0,
        device: str | None = None,
        requires_grad: bool | None = None,
        timeout: float | None = CALL_TIMEOUT,
        progress: Progress | None = None,
    ) -> None:
        running = dht._running
        source = dict(model) if isinstance(model, Mapping) else model
        with _reporting(progress) as report:
            native = _native.serve_model(
                running.node, source, version, ttl, device, requires_grad, timeout, report
            )
        super().__init__(running, native)
        self.info: ModelInfo = native.info()
        """Has the schema hash that fetchers need."""

    def check(self) -> None:
        """Raises once the model has changed or cannot be read. It is then no longer offered."""
        self._native.check()


def list_offers(
    dht: DHT, schema_hash: bytes, timeout: float | None = CALL_TIMEOUT
) -> list[ModelOffer]:
    """Lists the offers in the order in which a fetch prefers them, the highest version first."""
    try:
        return _native.list_offers(dht._node, schema_hash, timeout)
    except NotFoundError:
        return []


def fetch_model(
    dht: DHT,
    schema_hash: bytes,
    output: Path | None = None,
    *,
    version: int | None = None,
    digest: bytes | None = None,
    expected: Mapping[str, Any] | None = None,
    max_holders: int = 4,
    timeout: float | None = CALL_TIMEOUT,
    progress: Progress | None = None,
) -> FetchedModel:
    """Fetches the best offer into memory, or to a safetensors file that appears only when whole.

    Anybody in the swarm can offer any weights, so name a `digest` that you trust.

    :param expected: a state dict that the model must match in everything but its elements.
    :param timeout: seconds to find a working peer. It does not limit a fetch that makes progress.
    """
    descriptions = describe_tensors(expected or {})
    with _reporting(progress) as report:
        return _native.fetch_model(
            dht._node,
            schema_hash,
            output,
            version,
            digest,
            descriptions,
            max_holders,
            timeout,
            report,
        )
