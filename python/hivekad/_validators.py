"""Who may write a record, and what it may hold."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
import types
import typing
from collections.abc import Callable, Hashable, Mapping
from typing import Annotated, Any, NewType

from . import _native
from ._errors import FOR_HIVEMIND
from ._results import Record

OwnedBytes = NewType("OwnedBytes", bytes)
"""In a schema, bytes with an owner's tag. As a subkey's type, it admits only signed records."""


class SigningKey:
    """An RSA key that owns subkeys, compatible with hivemind's RSASignatureValidator.

    A node with this key in `signing_keys` signs each record whose subkey contains its owner_tag().
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """Reads hivemind's identity file, PEM or DER. With no path, it makes a new key."""
        self._native = _native.generate_key() if path is None else _native.load_key(path)

    def owner_tag(self, prefix: bytes = b"") -> bytes:
        """A subkey that only this key can write: `prefix`, then b"[owner:ssh-rsa AAAA...]"."""
        return self._native.owner_tag(prefix)

    @property
    def fingerprint(self) -> str:
        """The key's "SHA256:..." fingerprint, as in `Record.owner` and `ssh-keygen -l`."""
        return self._native.fingerprint()


@dataclasses.dataclass(frozen=True)
class Between:
    """Inclusive bounds for a number in a schema: `Annotated[int, Between(0, 100)]`."""

    least: float | None = None
    most: float | None = None


class RecordSchema:
    """An application's keys, each with the type annotation of what it holds.

    `dict[S, V]` makes a key a dictionary with subkeys of type S. With a `prefix`, each key is
    "PREFIX_NAME". Nothing is converted: `float` rejects 1, and `tuple` rejects a list. The node
    checks records against a schema without taking the GIL.
    """

    def __init__(
        self, keys: Mapping[str, Any], *, prefix: str | None = None, allow_other_keys: bool = True
    ) -> None:
        fields = [(name, *_describe_key(annotation)) for name, annotation in keys.items()]
        self._description = (prefix, allow_other_keys, fields)


Validator = RecordSchema | Callable[[Record], object]


def native_validator(validator: Validator) -> object:
    if isinstance(validator, RecordSchema):
        return validator._description
    if hasattr(validator, "sign_value"):
        raise TypeError(
            "a hivekad.DHT takes a RecordSchema and signing_keys in place of hivemind's "
            f"{type(validator).__name__}. {FOR_HIVEMIND}"
        )
    if not callable(validator):
        raise TypeError(
            f"a validator must be a RecordSchema or a function, not {type(validator).__name__}; "
            "to sign records, give DHT() a SigningKey in signing_keys"
        )
    return require_plain_function(validator)


def require_plain_function(function: Any) -> Any:
    """Rejects async functions: a coroutine that nobody awaits does nothing, and counts as true."""
    if not callable(function):
        raise TypeError(f"a handler must be a function, not {type(function).__name__}")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{function!r} runs on a thread of the node's, so it cannot be async")
    return function


_Description = tuple[str, Any]

_SIMPLE: dict[object, str] = {
    Any: "any",
    object: "any",
    None: "none",
    type(None): "none",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    bytes: "bytes",
    OwnedBytes: "owned",
}


def _describe_key(annotation: Any) -> tuple[_Description, _Description | None]:
    """The types of its value and its subkey."""
    kind, parts = _describe(annotation)
    return (parts[1], parts[0]) if kind == "dict" else ((kind, parts), None)


def _describe(annotation: Any) -> _Description:
    origin = typing.get_origin(annotation) or annotation
    arguments = typing.get_args(annotation)
    if origin is Annotated:
        number, *notes = arguments
        if number in (int, float) and len(notes) == 1 and isinstance(notes[0], Between):
            return _SIMPLE[number], (notes[0].least, notes[0].most)
    elif origin in (typing.Union, types.UnionType):
        return functools.reduce(lambda a, b: ("either", (a, b)), map(_describe, arguments))
    elif origin is list:
        return "list", [_describe(item) for item in arguments or (Any,)]
    elif origin is dict:
        return "dict", [_describe(item) for item in arguments or (Any, Any)]
    elif origin is tuple and arguments and ... not in arguments:
        return "tuple", [_describe(item) for item in arguments]
    elif typing.is_typeddict(annotation) and not annotation.__optional_keys__:
        members = typing.get_type_hints(annotation, include_extras=True)
        return "fields", [(name, _describe(member)) for name, member in members.items()]
    elif isinstance(origin, Hashable) and origin in _SIMPLE:
        return _SIMPLE[origin], None
    raise TypeError(f"a schema cannot hold {annotation!r}: check that in a function")
