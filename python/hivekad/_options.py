"""Converts the arguments of DHT() for the C++ extension module."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._errors import InvalidArgumentError

# hivemind's options for tuning what we do another way, or not at all.
IGNORED = frozenset(
    """auto_nat backoff_rate blacklist_time bootstrap_timeout bucket_size cache_locally
    cache_nearest cache_on_store cache_refresh_before_expiry cache_size check_if_identity_free
    chunk_size conn_manager daemon depth_modulo dht_mode idle_timeout nat_port_map num_workers
    parallel_rpc persistent_conn_max_msg_size refresh_timeout relay_hop_limit reuse_get_requests
    strict tls""".split()
)
# These are harmless only while they are off.
UNSUPPORTED = frozenset({"authorizer", "node_id", "p2p", "quic", "use_ipfs"})


def check_others(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name in UNSUPPORTED and value:
            raise InvalidArgumentError(f"hivekad does not support hivemind's option {name}")
        if name not in IGNORED | UNSUPPORTED:
            raise TypeError(f"DHT() got an unexpected keyword argument {name!r}")


def texts(items: str | Iterable[object] | None) -> list[str]:
    """Addresses or peer ids: a list, hivemind's objects included, or one text that has several."""
    if isinstance(items, str):
        return items.replace(",", " ").split()
    return [str(item) for item in items or ()]


def is_public(force_reachability: str | None) -> bool | None:
    if force_reachability not in (None, "public", "private"):
        raise InvalidArgumentError(
            f"force_reachability must be 'public' or 'private', not {force_reachability!r}"
        )
    return None if force_reachability is None else force_reachability == "public"
