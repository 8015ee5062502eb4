"""The variables that point a node at its swarm, as dhtnode and dhttool read them."""

import os
from collections.abc import Callable

from . import _native, _options
from ._errors import Error

PEERS = "HIVEKAD_PEERS"
SWARM_KEY_FILE = "HIVEKAD_SWARM_KEY_FILE"


def peers() -> list[str]:
    addresses = _options.texts(os.environ.get(PEERS))
    for address in addresses:
        _check(PEERS, _native.check_address, os.fsencode(address))
    return addresses


def swarm_key_file() -> str:
    """Empty if there is none."""
    if path := os.environ.get(SWARM_KEY_FILE, ""):
        _check(SWARM_KEY_FILE, _native.check_swarm_key_file, path)
    return path


def _check(variable: str, check: Callable[..., None], value: object) -> None:
    try:
        check(value)
    except Error as error:
        raise type(error)(f"{variable}: {error}") from None
