"""Takes a stream of hivemind's daemon away from asyncio, or gives it back unread."""

from __future__ import annotations

import asyncio
import os

# An item of a streaming call begins with a marker and a length.
_ITEM_HEAD_BYTES = 9
# Protobuf writes fields in order, so a first part begins with its code and the group id's tag.
_FIRST_PART = b"\x08\x04\x12"
# The length of a longer group id takes a second byte. hivemind's own ids have 20 to 27 bytes.
MAX_GROUP_ID_BYTES = 127


async def read_group_id(reader: asyncio.StreamReader) -> tuple[bytes, bytes | None]:
    """Returns what it has read, and the group id if the stream begins as a sender's does."""
    head = await reader.readexactly(_ITEM_HEAD_BYTES)
    length = int.from_bytes(head[1:], "big")
    if head[0] != 0 or length <= len(_FIRST_PART):
        return head, None
    head += await reader.readexactly(len(_FIRST_PART) + 1)
    size = head[-1]
    room = length - len(_FIRST_PART) - 1
    if head[_ITEM_HEAD_BYTES:-1] != _FIRST_PART or size > min(MAX_GROUP_ID_BYTES, room):
        return head, None
    group_id = await reader.readexactly(size)
    return head + group_id, group_id


async def detach(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[int, bytes]:
    """Returns a descriptor that the caller owns, and the bytes that asyncio has read from it."""
    if writer.is_closing():
        raise ConnectionResetError("the daemon has closed it")
    # With the end fed, read() does not yield to the loop, so nothing can arrive meanwhile.
    reader.feed_eof()
    received = await reader.read()
    try:
        return os.dup(writer.get_extra_info("socket").fileno()), received
    finally:
        writer.transport.abort()


class Replay:
    """A reader for hivemind's handler, which first gives back what was read from it."""

    def __init__(self, head: bytes, reader: asyncio.StreamReader) -> None:
        self._head = head
        self._reader = reader

    async def readexactly(self, count: int) -> bytes:
        first, self._head = self._head[:count], self._head[count:]
        return first + await self._reader.readexactly(count - len(first))
