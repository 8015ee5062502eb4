"""The names that code for hivemind takes from hivemind.utils."""

import time

from ._results import ValueWithExpiration

__all__ = ["DHTExpiration", "ValueWithExpiration", "get_dht_time"]

DHTExpiration = float


def get_dht_time() -> float:
    """The time that expirations refer to. It is time.time(), so peers' clocks have to agree."""
    return time.time()
