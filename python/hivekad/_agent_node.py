"""Starts a torchrun agent's node from the text of --rdzv-endpoint."""

from __future__ import annotations

import socket
from typing import Any
from urllib.parse import urlsplit

from ._dht import DHT
from ._errors import InvalidArgumentError, LocalFailureError

DEFAULT_PORT = 29400  # As torchrun's own backend.


def split_endpoint(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit("//" + text)
        return parts.hostname or "localhost", DEFAULT_PORT if parts.port is None else parts.port
    except ValueError as error:
        raise InvalidArgumentError(f"the endpoint {text!r} is not HOST:PORT: {error}") from None


def is_this_host(host: str) -> bool:
    """Whether the name or address belongs to one of our interfaces."""
    try:
        found = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return host == socket.gethostname()
    for family, kind, _, _, address in found:
        try:
            with socket.socket(family, kind) as probe:
                probe.bind(address)
        except OSError:
            continue
        return True
    return False


def join_host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def listen_addresses(hosts: list[str], port: int) -> list[str]:
    # By their spelling, since a machine's own name often resolves to loopback.
    if hosts and all(host == "localhost" or host.startswith("127.") for host in hosts):
        return [f"{'127.0.0.1' if hosts[0] == 'localhost' else hosts[0]}:{port}"]
    if set(hosts) == {"::1"}:
        return [f"[::1]:{port}"]
    return [f"/ip4/0.0.0.0/tcp/{port}", f"/ip6/::/tcp/{port}"]


def start_node(endpoints: str, is_host: bool | None) -> DHT:
    """Listens at an endpoint of this host if nothing does yet, and joins through the others.

    It does not wait for them, since they may start later.
    """
    texts = endpoints.replace(",", " ").split() or ["localhost"]
    multiaddrs = [text for text in texts if text.startswith("/")]
    places = [split_endpoint(text) for text in texts if text not in multiaddrs]
    hosts = [] if multiaddrs else [host for host, _ in places]
    options: dict[str, Any] = {
        "await_ready": False,
        # An endpoint's host that comes back must be found before it decides that it is the first.
        "seed_retry": 1.0,
        # The agents' records are of no use once they have left.
        "stop_timeout": 0.0,
    }

    def start(port: int, seeds: list[tuple[str, int]]) -> DHT:
        peers = multiaddrs + [join_host_and_port(*seed) for seed in seeds]
        return DHT(peers, host_maddrs=listen_addresses(hosts, port), **options)

    for place in places:
        if is_this_host(place[0]) if is_host is None else is_host:
            try:
                return start(place[1], [other for other in places if other != place])
            except LocalFailureError:
                continue  # Another agent or a dhtnode has the port. Any other cause comes up again.
    return start(0, places)
