import asyncio

from hivemind import DHT
from hivemind.dht.node import DHTNode


def launch_dht_instances(n_peers, **options):
    seed = DHT(start=True, **options)
    addresses = seed.get_visible_maddrs()
    return [seed, *(DHT(addresses, start=True, **options) for _ in range(1, n_peers))]


async def launch_star_shaped_swarm(n_peers, **options):
    seed = await DHTNode.create(**options)
    options["initial_peers"] = await seed.get_visible_maddrs()
    return [seed, *await asyncio.gather(*(DHTNode.create(**options) for _ in range(1, n_peers)))]


async def _node_id(_, node):
    return node.node_id


def launch_swarm_in_separate_processes(n_peers, n_sequential_peers, **options):
    """Returns the processes, each node's id by its peer id, and each node's addresses."""
    peers = launch_dht_instances(n_peers, **options)
    ids = {peer.peer_id: peer.run_coroutine(_node_id) for peer in peers}
    return peers, ids, [peer.get_visible_maddrs() for peer in peers]
