import asyncio
import contextlib
import tempfile
from types import SimpleNamespace

from hivemind.p2p import P2P
from hivemind.p2p.p2p_daemon_bindings.p2pclient import Client
from hivemind.utils.multiaddr import Multiaddr


@contextlib.asynccontextmanager
async def make_p2pd_pair_unix(**_):
    """A daemon with a client that listens. The tests switch on none of its optional parts."""
    daemon = await P2P.create(dht_mode="client")
    try:
        with tempfile.TemporaryDirectory() as folder:
            address = Multiaddr(f"/unix{folder}/client.sock")
            client = await Client.create(daemon.daemon_listen_maddr, address)
            async with client.listen():
                yield SimpleNamespace(client=client)
    finally:
        await daemon.shutdown()


async def connect_safe(caller, callee):
    caller_id, _ = await caller.identify()
    await caller.connect(*await callee.identify())
    while caller_id not in [peer.peer_id for peer in await callee.list_peers()]:
        await asyncio.sleep(0.01)
