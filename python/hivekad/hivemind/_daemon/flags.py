"""The Go daemon's flags, and the options of DHT() that they stand for."""

import argparse
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from ..._errors import InvalidArgumentError
from .._like_go import MAX_MESSAGE_BYTES, adjust

SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
DURATION_PART = re.compile(r"(\d*\.?\d+(?:e[-+]?\d+)?)(ns|us|µs|ms|s|m|h)")

SWITCHES_OFF = """autoRelay b connManager dht dhtClient dhtServer forceReachabilityPrivate
    forceReachabilityPublic natPortMap noListenAddrs pubsub tls""".split()
SWITCHES_ON = "autonat relay relayService".split()
TEXTS = """announceAddrs bootstrapPeers connGrace connHi connLo hostAddrs id pubsubRouter
    trustedRelays""".split()


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidArgumentError(message)


def boolean(text: str) -> bool:
    if text.lower() not in ("1", "t", "true", "0", "f", "false"):
        raise ValueError(text)
    return text.lower() in ("1", "t", "true")


def duration(text: str) -> float:
    """Seconds, from Go's form, such as "1m30s"."""
    if text != "0" and (not text or DURATION_PART.sub("", text)):
        raise ValueError(text)
    return sum(float(number) * SECONDS[unit] for number, unit in DURATION_PART.findall(text))


def parse(arguments: list[str]) -> argparse.Namespace:
    """Raises InvalidArgumentError for a flag that is unknown, or that would be unsafe to ignore."""
    parser = Parser(prog="p2pd", allow_abbrev=False, description="Stands in for hivemind's daemon.")
    for name in SWITCHES_OFF + SWITCHES_ON:
        parser.add_argument(
            f"-{name}", type=boolean, nargs="?", const=True, default=name in SWITCHES_ON
        )
    for name in TEXTS:
        parser.add_argument(f"-{name}")
    parser.add_argument("-listen", default="/unix/tmp/p2pd.sock")
    parser.add_argument("-idleTimeout", type=duration, default=0.0)
    parser.add_argument("-relayHopLimit", type=int, default=0)
    parser.add_argument("-persistentConnMaxMsgSize", type=int, default=MAX_MESSAGE_BYTES)
    flags = parser.parse_args(arguments)

    if flags.b and not flags.bootstrapPeers:
        parser.error("use_ipfs is not supported: hivekad contacts only the initial_peers you name")
    if flags.persistentConnMaxMsgSize > MAX_MESSAGE_BYTES:
        parser.error("persistent_conn_max_msg_size is at most 4 MiB")
    if flags.pubsub:
        parser.error("-pubsub is not supported")
    if not flags.listen.startswith("/unix/"):
        parser.error(f"-listen must be /unix/PATH, since any user could connect to {flags.listen}")
    if flags.forceReachabilityPublic and flags.forceReachabilityPrivate:
        parser.error("-forceReachabilityPublic and -forceReachabilityPrivate exclude each other")
    return flags


def ignored(flags: argparse.Namespace) -> Iterator[str]:
    """Names each flag that has no effect, and says what happens instead."""
    if flags.natPortMap:
        yield "-natPortMap is ignored: no router is asked to forward a port"
    if flags.tls:
        yield "-tls is ignored: connections are encrypted with Noise"
    if not flags.autonat:
        yield "-autonat=0 is ignored: peers may still ask to be dialled back"
    if flags.relayHopLimit:
        yield "-relayHopLimit is ignored: the relay has the node's own limits"
    if flags.autoRelay and not flags.relay:
        yield "-autoRelay is ignored, since -relay=0 turns relays off"
    if flags.trustedRelays and not (flags.autoRelay and flags.relay):
        yield "-trustedRelays is ignored without -autoRelay and -relay"
    if flags.persistentConnMaxMsgSize != MAX_MESSAGE_BYTES:
        yield f"-persistentConnMaxMsgSize is ignored: the limit is {MAX_MESSAGE_BYTES} bytes"
    for name in ("connLo", "connHi", "connGrace"):
        if getattr(flags, name) is not None:
            yield f"-{name} is ignored: idle connections are closed by the node's own limits"


def node_options(flags: argparse.Namespace) -> dict[str, Any]:
    reachability = None
    if flags.forceReachabilityPublic or flags.forceReachabilityPrivate:
        reachability = "public" if flags.forceReachabilityPublic else "private"
    options = {
        "transport_only": True,
        "initial_peers": flags.bootstrapPeers if flags.b else None,
        # These three flags are about libp2p's peer routing, which a client does not serve.
        "client_mode": flags.dhtClient or not (flags.dhtServer or flags.dht),
        "host_maddrs": flags.hostAddrs,
        "announce_maddrs": flags.announceAddrs,
        "no_listen": flags.noListenAddrs,
        "identity_path": flags.id,
        "use_relay": flags.relay,
        "relay_service": flags.relayService,
        "use_auto_relay": flags.autoRelay,
        "trusted_relays": flags.trustedRelays,
        "force_reachability": reachability,
    }
    return adjust(options)
