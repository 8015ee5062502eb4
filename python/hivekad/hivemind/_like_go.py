"""What a node needs to behave as the Go daemon does, in a DHT's process or in the stand-in."""

import contextlib
import resource
from typing import Any

MAX_MESSAGE_BYTES = 4 * 2**20
# The Go daemon makes large calls to one peer wait for each other, and a node refuses those that do
# not fit its queue. This one has room for 64 of the largest.
MAX_QUEUED_BYTES = 64 * MAX_MESSAGE_BYTES


def raise_descriptor_limit() -> None:
    """Each stream takes a descriptor."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def adjust(options: dict[str, Any]) -> dict[str, Any]:
    """Takes and gives options of hivekad.DHT."""
    seeks_relays = options.get("use_auto_relay", False) and options.get("use_relay", True)
    return options | {
        # hivemind knows nothing of hivekad's variables, and stock peers have no swarm key.
        "initial_peers": options.get("initial_peers") or [],
        "swarm_key_file": "",
        "host_maddrs": options["host_maddrs"] or ["/ip4/0.0.0.0/tcp/0"],
        "use_auto_relay": seeks_relays,
        "trusted_relays": options.get("trusted_relays") if seeks_relays else None,
        "limits": {"max_queued_bytes": MAX_QUEUED_BYTES},
    }
