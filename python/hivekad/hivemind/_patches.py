"""Decides whether the installed hivemind can be patched, and applies all the patches or none."""

import functools
import importlib
import inspect
import os
import sys

import hivemind

from . import _options
from ._log import logger
from ._names import find

# Petals' and OpenDiLoCo's commits call themselves 1.2.0.dev0, and rl-swarm's release is 1.11.11.
# Since the number says so little, what decides is whether the parts that we use are there.
MAJOR_VERSION = "1"
NEEDED = """
    hivemind.averaging.averager:DecentralizedAverager.start
    hivemind.averaging.key_manager:GroupKeyManager.get_averagers
    hivemind.dht.crypto:RSASignatureValidator._SIGNATURE_RE
    hivemind.dht.dht:DHT.start
    hivemind.dht.node:Blacklist
    hivemind.dht.node:DHTNode.create
    hivemind.dht.node:DHTNode.get_many_by_id
    hivemind.dht.protocol:DHTProtocol.update_routing_table
    hivemind.dht.routing:RoutingTable.add_or_update_node
    hivemind.dht.schema:SchemaValidator
    hivemind.dht.validation:CompositeValidator
    hivemind.p2p.p2p_daemon:Multiaddr
    hivemind.p2p.p2p_daemon:P2P._UNIX_SOCKET_PREFIX
    hivemind.p2p.p2p_daemon:P2P.generate_identity
    hivemind.p2p.p2p_daemon:P2P.replicate
    hivemind.p2p.p2p_daemon:cli
    hivemind.proto.dht_pb2:NodeInfo
    hivemind.utils.mpfuture:MPFuture._update_lock._semlock._is_mine
""".split()


def _obstacle() -> str | None:
    if not str(getattr(hivemind, "__version__", "")).startswith(f"{MAJOR_VERSION}."):
        return f"only versions {MAJOR_VERSION}.x are known"
    if missing := [name for name in NEEDED if find(name) is None]:
        return f"it has no {', '.join(missing)}"
    from . import _averaging

    if missing := _averaging.missing():
        return f"it has no {', '.join(missing)}"
    creators = hivemind.dht.node.DHTNode.create, hivemind.p2p.p2p_daemon.P2P.create
    options = {name for create in creators for name in inspect.signature(create).parameters}
    if unknown := options - _options.KNOWN - {"kwargs"}:
        return f"its options {', '.join(sorted(unknown))} are unknown"
    return None


@functools.cache
def apply() -> bool:
    if (obstacle := _obstacle()) is not None:
        version = getattr(hivemind, "__version__", "of no version")
        message = "hivekad cannot patch hivemind %s, which runs unchanged: %s"
        logger.warning(message, version, obstacle)
        return False
    from . import _averaging, _matchmaking, _node, _orphans, _pipes

    os.environ["HIVEKAD_PYTHON"] = sys.executable
    hivemind.p2p.p2p_daemon.cli = importlib.import_module("._daemon", __package__)
    for part in _averaging, _matchmaking, _node, _orphans, _pipes:
        part.patch()
    return True
