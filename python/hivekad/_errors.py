"""One exception for each kind of failure that a caller can act on."""

from typing import ClassVar

FOR_HIVEMIND = (
    "To run hivemind's classes on hivekad, call hivekad.hivemind.install() and give them a "
    "hivemind.DHT"
)


class Error(Exception):
    """The base of the package's exceptions. `code` is the failure's name in the C++ API."""

    code: ClassVar[str] = "error"


class InvalidArgumentError(Error, ValueError):
    """The caller's own input is wrong."""

    code = "invalid_argument"


class NotFoundError(Error, LookupError):
    """The swarm answered, and there is no such record."""

    code = "not_found"


class UnreachableError(Error, ConnectionError):
    """No peer could be reached, or the link to it broke."""

    code = "unreachable"


class TimedOutError(Error, TimeoutError):
    """The deadline passed. A write may still have reached some nodes."""

    code = "timed_out"


class RefusedError(Error):
    """The request was rejected, as for a later-expiring value, a limit or a validator."""

    code = "refused"


class UnsupportedError(Error):
    """The peer has no such handler."""

    code = "unsupported"


class MalformedError(Error, ValueError):
    """Data from a peer or from storage cannot be decoded."""

    code = "malformed"


class LocalFailureError(Error, OSError):
    """A problem on this machine, such as a port or a folder in use, or a full disk."""

    code = "local_failure"


class StoppedError(Error, RuntimeError):
    """The node, or the object that was called, is not running."""

    code = "cancelled"


class DeadlockError(Error, RuntimeError):
    """A blocking call was made from a validator, which runs on the node's event loop."""

    code = "would_deadlock"


class HandlerError(Error):
    """The peer's handler raised an exception. The message has that exception's type and text."""

    code = "handler_failed"


class ClosedError(Error):
    """One side closed the stream cleanly, or the registry or the group has ended."""

    code = "closed"


class ForkError(Error, RuntimeError):
    """The object was inherited through fork(), and has no threads in this process."""

    code = "inherited"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def error_of(code: str, message: str) -> Error:
    return _BY_CODE.get(code, Error)(message)


def describe(exception: BaseException) -> str:
    """What a peer is told of an exception in a handler or a validator."""
    text = str(exception).encode(errors="backslashreplace").decode()
    return f"{type(exception).__name__}: {text}" if text else type(exception).__name__
