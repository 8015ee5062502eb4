"""Serving a model, fetching it, and following its versions."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from . import _native
from ._devices import device_name
from ._dht import DHT, Path
from ._errors import InvalidArgumentError, NotFoundError, StoppedError
from ._lifetime import Part
from ._notifier import logger
from ._records import CALL_TIMEOUT
from ._results import FetchedModel, ModelInfo, ModelOffer
from ._tensors import describe_tensors, unwrap_module
from ._validators import SigningKey

Progress = Callable[[int, int], object]
MAX_HOLDERS = 16


class _Reporter:
    """Re-raises a callback's own exception, which crosses the C++ library only as text."""

    def __init__(self, progress: Progress | None) -> None:
        raised: list[BaseException] = []

        def report(done: int, total: int) -> None:
            try:
                if progress is not None:
                    progress(done, total)
            except BaseException as error:
                raised.append(error)
                raise

        self._raised = raised
        self.callback = None if progress is None else report

    @contextlib.contextmanager
    def reraising(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            if self._raised:
                raise self._raised.pop() from None
            raise


def _patterns(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _common_device(tensors: Iterable[Any]) -> str | None:
    """The served copy is in host memory, but has the schema hash of the tensors that were given."""
    devices = sorted({device_name(tensor) for tensor in tensors})
    if len(devices) > 1:
        raise InvalidArgumentError(
            f"the tensors are on {', '.join(devices)}: name one device for the schema in device="
        )
    return devices[0] if devices else None


class ServedModel(Part[_native.ServedModel]):
    """Offers a model until it is closed.

    :param model: a state dict, a torch module, or the path of any file or folder. Tensors in host
        memory are not copied, and must not change. Those on a GPU are copied to the host once.
    :param name: publishes it under this name, signed with the key `sign`. Each needs the other.
    :param version: by default the name's next, or else 0.
    :param include: shell patterns for what to serve of a folder though it is hidden, looks like a
        key, or is a link that leads out. `exclude` leaves out more.
    :param ttl: seconds that the offer stays in the DHT if this process dies.
    :param device: as in schema_hash(). So are `requires_grad` and `variant`.
    :param progress: called with (bytes done, total bytes) while the model is first read.
    """

    def __init__(
        self,
        dht: DHT,
        model: Any,
        *,
        name: str | None = None,
        sign: SigningKey | None = None,
        version: int | None = None,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        ttl: float = 30.0,
        device: str | None = None,
        requires_grad: bool | None = None,
        variant: str | None = None,
        timeout: float | None = CALL_TIMEOUT,
        progress: Progress | None = None,
    ) -> None:
        if sign is not None and not isinstance(sign, SigningKey):
            raise TypeError(f"sign must be a SigningKey, not {type(sign).__name__}")
        running, reporter = dht._running, _Reporter(progress)
        model = unwrap_module(model)
        source = dict(model) if isinstance(model, Mapping) else model
        if device is None and isinstance(source, dict):
            device = _common_device(source.values())
        options = {
            "name": name,
            "sign": None if sign is None else sign._native,
            "version": version,
            "include": _patterns(include),
            "exclude": _patterns(exclude),
            "ttl": ttl,
            "device": device,
            "requires_grad": requires_grad,
            "variant": variant,
            "timeout": timeout,
            "progress": reporter.callback,
        }
        with reporter.reraising():
            native = _native.serve_model(running.node, source, options)
        super().__init__(running, native)
        self.info: ModelInfo = native.info()
        """Has the name, the schema hash and the digest that fetchers can ask for."""
        self.left_out: dict[str, str] = native.left_out()
        """The paths in the folder that do not travel, each with the reason."""
        if self.left_out:
            logger.warning("left out of the served model: %.1000r", self.left_out)

    def check(self) -> None:
        """Raises while the offer has lapsed, and once the model has changed or cannot be read."""
        self._native.check()


def list_offers(
    dht: DHT, model: bytes | str, timeout: float | None = CALL_TIMEOUT
) -> list[ModelOffer]:
    """Lists the offers, the highest version first. `model` is as for fetch_model()."""
    try:
        return _native.list_offers(dht._node, model, timeout)
    except NotFoundError:
        return []


def fetch_model(
    dht: DHT,
    model: bytes | str,
    output: Path | None = None,
    *,
    version: int | None = None,
    digest: bytes | str | None = None,
    expected: Mapping[str, Any] | None = None,
    share: bool = True,
    max_bytes: int | None = None,
    max_holders: int = MAX_HOLDERS,
    timeout: float | None = CALL_TIMEOUT,
    progress: Progress | None = None,
) -> FetchedModel:
    """Fetches the tensors into memory, or the model's file or folder to `output`.

    The output changes in one step, once the new model is whole.

    :param model: "NAME@FINGERPRINT", a name that one owner has, a digest or a schema hash. Anybody
        in the swarm can offer any weights under a schema hash.
    :param digest: takes only this content. Any hash may be given as bytes, or as its hex.
    :param expected: a state dict that the model must match in everything but its elements.
    :param share: whether other fetchers may take the verified chunks from this one.
    :param timeout: seconds to find a working peer. It does not limit a fetch that makes progress.
    """
    if isinstance(digest, str):
        try:
            digest = bytes.fromhex(digest)
        except ValueError:
            raise InvalidArgumentError(f"a digest is 64 hex digits, not {digest!r:.90}") from None
    reporter = _Reporter(progress)
    options = _fetch_options(expected, share, max_bytes, max_holders, timeout, reporter)
    with reporter.reraising():
        return _native.fetch_model(
            dht._node, model, output, options | {"version": version, "digest": digest}
        )


class ModelFollower(Part[_native.ModelFollower]):
    """Takes each new version of a model, and serves the one that it has, until it is closed.

    `for fetched in follower` yields the versions. The arguments are those of fetch_model().
    """

    def __init__(
        self,
        dht: DHT,
        model: bytes | str,
        output: Path | None = None,
        *,
        expected: Mapping[str, Any] | None = None,
        share: bool = True,
        max_bytes: int | None = None,
        max_holders: int = MAX_HOLDERS,
        timeout: float | None = CALL_TIMEOUT,
        progress: Progress | None = None,
    ) -> None:
        if output == "":
            raise InvalidArgumentError("the output's path is empty")
        running, self._reporter = dht._running, _Reporter(progress)
        options = _fetch_options(expected, share, max_bytes, max_holders, timeout, self._reporter)
        super().__init__(running, _native.follow_model(running.node, model, output, options))

    def next(self, timeout: float | None = None) -> FetchedModel:
        """Returns the current version at first, and then waits for a later one.

        The output changes only inside this call, so it is safe to load between calls. `timeout`
        limits the wait, and not a transfer. After any error, the next call goes on.
        """
        with self._reporter.reraising():
            return self._native.next(timeout)

    def __iter__(self) -> Iterator[FetchedModel]:
        try:
            while True:
                yield self.next()
        except StoppedError:
            if self._kept is not None:
                raise

    def _end(self, native: _native.ModelFollower) -> None:
        native.cancel()


def _fetch_options(
    expected: Mapping[str, Any] | None,
    share: bool,
    max_bytes: int | None,
    max_holders: int,
    timeout: float | None,
    reporter: _Reporter,
) -> dict[str, Any]:
    return {
        "version": None,
        "digest": None,
        "expected": describe_tensors(expected or {}),
        "share": share,
        "max_bytes": max_bytes,
        "max_holders": max_holders,
        "timeout": timeout,
        "progress": reporter.callback,
    }
