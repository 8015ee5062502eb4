from __future__ import annotations

import functools

from . import _native


@functools.total_ordering
class PeerID:
    """Identifies a peer by the multihash of its public key. It equals its own text and bytes.

    It hashes as its bytes do, so look it up in a dict by another PeerID, and not by its text.
    """

    __slots__ = ("_bytes",)

    def __init__(self, peer_id_bytes: bytes) -> None:
        self._bytes = peer_id_bytes

    @classmethod
    def from_base58(cls, text: str) -> PeerID:
        """Parses the usual text form, such as "12D3Koo..." or "Qm..."."""
        return cls(_native.parse_peer_id(text))

    def to_base58(self) -> str:
        """The usual text form, which str() gives too."""
        return _native.print_peer_id(self._bytes)

    def to_bytes(self) -> bytes:
        """The binary multihash, which is what a PeerID is stored as in a key, subkey or value."""
        return self._bytes

    __str__ = to_string = pretty = to_base58

    def __repr__(self) -> str:
        return f"<PeerID {self}>"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PeerID):
            return self._bytes == other._bytes
        if isinstance(other, bytes):
            return self._bytes == other
        # hivemind's class has to_base58() too.
        if isinstance(other, str) or hasattr(other, "to_base58"):
            return str(self) == str(other)
        return NotImplemented

    def __lt__(self, other: PeerID) -> bool:
        return str(self) < str(other) if isinstance(other, PeerID) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._bytes)
