"""libtorrent's side of models.py."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import libtorrent as lt
from model_swarm import ModelSwarm
from remote import Remote

PORT = 6881
SETTINGS = {
    # These four would contact the outside.
    "enable_dht": False,
    "enable_lsd": False,
    "enable_upnp": False,
    "enable_natpmp": False,
    "alert_mask": lt.alert_category.status,
}


def make_torrent(path: Path) -> bytes:
    torrent = lt.create_torrent(lt.list_files(str(path)))
    lt.set_piece_hashes(torrent, str(path.parent))
    return lt.bencode(torrent.generate())


class Peer:
    """Lives in a process of its own, and seeds until it is closed."""

    def __init__(self, host: str, patience: float) -> None:
        self.host, self.patience = host, patience

    def add(self, torrent: bytes, path: Path, transport: str, super_seeding: bool) -> None:
        is_origin = path.exists()
        settings = SETTINGS | {"listen_interfaces": f"{self.host}:{PORT}"}
        for way, kind in itertools.product(["incoming", "outgoing"], ["tcp", "utp"]):
            settings[f"enable_{way}_{kind}"] = kind == transport
        self.session = lt.session(settings)
        parameters = lt.load_torrent_buffer(torrent)
        parameters.save_path = str(path.parent)
        # Otherwise the torrent would wait in the session's queue.
        parameters.flags &= ~(lt.torrent_flags.auto_managed | lt.torrent_flags.paused)
        if is_origin and super_seeding:
            parameters.flags |= lt.torrent_flags.super_seeding
        self.torrent = self.session.add_torrent(parameters)
        self.wait_for(lt.torrent_status.seeding if is_origin else lt.torrent_status.downloading)

    def fetch(self, hosts: list[str]) -> None:
        for host in hosts:
            if host != self.host:
                self.torrent.connect_peer((host, PORT))
        self.wait_for(lt.torrent_status.seeding)

    def wait_for(self, state: object) -> None:
        deadline = time.monotonic() + self.patience
        while self.torrent.status().state != state:
            assert time.monotonic() < deadline, f"{self.host} never got to {state}"
            self.session.wait_for_alert(1000)
            self.session.pop_alerts()

    def close(self) -> None:
        # Ending the session writes out what it has cached.
        del self.torrent, self.session


@contextmanager
def sessions(
    swarm: ModelSwarm, transport: str, super_seeding: bool
) -> Iterator[Callable[[], None]]:
    """Starts a session on each host, and gives the function that lets them meet and fetch."""
    torrent = make_torrent(swarm.model)
    paths = {swarm.origin: swarm.model} | {host: swarm.output(host) for host in swarm.fetchers}
    addresses = [host.address for host in paths]
    with ExitStack() as stack:
        peers = []
        for host, path in paths.items():
            peer = stack.enter_context(closing(Remote(host, Peer(host.address, swarm.patience))))
            peer.call("add", torrent, path, transport, super_seeding)
            peers.append(peer)

        def transfer() -> None:
            for wait in [peer.start("fetch", addresses) for peer in peers[1:]]:
                wait()

        yield transfer
