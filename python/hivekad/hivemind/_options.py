"""Turns the options of hivemind's DHTNode.create and P2P.create into those of hivekad.DHT."""

import functools
from collections.abc import Mapping
from typing import Any

from .._errors import UnsupportedError
from .._options import IGNORED, UNSUPPORTED
from . import _like_go
from ._log import logger

# These mean the same to both.
SHARED = frozenset(
    """announce_maddrs client_mode ensure_bootstrap_success force_reachability identity_path
    initial_peers no_listen num_replicas startup_timeout trusted_relays use_auto_relay use_relay
    wait_timeout""".split()
)
# With any of these, hivemind's own DHTNode runs on our stand-in for its daemon.
FOR_STOCK_NODE = frozenset({"authorizer", "node_id", "p2p"})
KNOWN = (
    SHARED
    | IGNORED
    | UNSUPPORTED
    | {"host_maddrs", "record_validator", "use_relay_discovery", "use_relay_hop"}
)
# Switching these off asks for what we do anyway.
ALWAYS_OFF = frozenset(
    """cache_locally cache_nearest cache_on_store cache_refresh_before_expiry nat_port_map quic tls
    use_ipfs use_relay_discovery use_relay_hop""".split()
)
# hivemind.DHT gives its process 3 s to end.
HAND_OVER_TIMEOUT = 1.0


@functools.cache
def note_ignored(option: str) -> None:
    logger.info("hivekad's node ignores %s", option)


def translate(given: Mapping[str, Any]) -> dict[str, Any]:
    if given.get("use_ipfs"):
        raise UnsupportedError("hivekad cannot join IPFS: give initial_peers in place of use_ipfs")
    if given.get("persistent_conn_max_msg_size", 0) > _like_go.MAX_MESSAGE_BYTES:
        raise UnsupportedError("with hivekad, persistent_conn_max_msg_size is at most 4 MiB")
    options: dict[str, Any] = {"startup_timeout": 15.0, "stop_timeout": HAND_OVER_TIMEOUT}
    for name, value in given.items():
        if name not in KNOWN:
            raise TypeError(f"DHTNode.create() got an unexpected keyword argument {name!r}")
        if name in SHARED:
            options[name] = value
        elif name in ("host_maddrs", "num_workers", "record_validator") or value is None:
            continue
        elif value or name not in ALWAYS_OFF:
            note_ignored(f"{name}={value!r}")
    options |= {
        "host_maddrs": _listen_addresses(given.get("host_maddrs", ["/ip4/127.0.0.1/tcp/0"])),
        "announce_maddrs": _over_tcp(given.get("announce_maddrs")),
        # A stock peer relays for others if it can be dialled, and holds records even if it cannot.
        "relay_service": given.get("use_relay", True),
        "hold_when_relayed": True,
    }
    return _like_go.adjust(options)


def _listen_addresses(addresses: Any) -> list[str]:
    # If none is left, the node's error names the first.
    return _over_tcp(addresses) or [str(address) for address in addresses or ()]


def _over_tcp(addresses: Any) -> list[str]:
    texts = [str(address) for address in addresses or ()]
    for text in texts:
        if "/udp/" in text:
            note_ignored(f"the address {text}, since it has only TCP")
    return [text for text in texts if "/udp/" not in text]
