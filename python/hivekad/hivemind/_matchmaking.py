"""Spaces out the reads of an averager that waits for a group.

hivemind reads the group's key in a loop with no pause, and only the cost of its own reads holds it
to about 40 a second. On our node it would make ten times as many, which stock holders must answer.
"""

import asyncio
import time
from typing import Any

from hivemind.averaging.key_manager import GroupKeyManager

FIRST_PAUSE = 0.005
LONGEST_PAUSE = 0.1

_get_averagers = GroupKeyManager.get_averagers


async def _get_averagers_slowly(self: Any, *arguments: Any, **options: Any) -> Any:
    last_read, pause = vars(self).get("_hivekad_pace", (-LONGEST_PAUSE, FIRST_PAUSE))
    idle = time.monotonic() - last_read
    if idle < pause:
        await asyncio.sleep(pause - idle)
        pause = min(2 * pause, LONGEST_PAUSE)
    else:
        pause = FIRST_PAUSE
    try:
        return await _get_averagers(self, *arguments, **options)
    finally:
        self._hivekad_pace = time.monotonic(), pause


def patch() -> None:
    GroupKeyManager.get_averagers = _get_averagers_slowly
