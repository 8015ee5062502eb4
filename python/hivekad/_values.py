"""Key ids, and the objects that stand for a plain value."""

from __future__ import annotations

import sys
from typing import Any

from ._errors import InvalidArgumentError

_ID_BYTES = 20


class KeyId(bytes):
    """A key that is already hashed, as `dhttool --key-as id` takes it. It prints as hex.

    Make one from the 40 hex digits that dhttool prints, or from the 20 bytes of `Record.key_id`.
    """

    __slots__ = ()

    def __new__(cls, key_id: str | bytes) -> KeyId:
        try:
            data = bytes.fromhex(key_id) if isinstance(key_id, str) else bytes(memoryview(key_id))
        except ValueError:
            data = b""
        if len(data) != _ID_BYTES:
            raise InvalidArgumentError(f"a key id is 40 hex digits or 20 bytes, not {key_id!r:.90}")
        return super().__new__(cls, data)

    def __str__(self) -> str:
        return self.hex()

    def __repr__(self) -> str:
        return f"KeyId('{self}')"


def plain_value(value: Any) -> bool | int | float | bytes | None:
    """What a numpy scalar or a peer id is stored as. None for any other object."""
    # There can be no numpy scalar before somebody has imported numpy.
    if isinstance(value, getattr(sys.modules.get("numpy"), "generic", ())):
        # Dates give integers too, and a long double stays what it is.
        item = value.item() if value.dtype.kind in "biuf" else None
        return item if isinstance(item, int | float) else None
    # hivemind's class has the same two methods as ours.
    if hasattr(value, "to_base58") and hasattr(value, "to_bytes"):
        return bytes(value.to_bytes())
    return None
