"""What programs find under `node.protocol`."""

import asyncio
from typing import Any

from hivemind.dht import protocol
from hivemind.dht.routing import DHTID, RoutingTable
from hivemind.p2p import PeerID
from hivemind.proto import dht_pb2

from .._dht import DHT
from ._validation import Validation

BUCKET_SIZE = 20


class Storage:
    """The keys that the node holds, which seeds count and print."""

    def __init__(self, dht: DHT) -> None:
        self._dht = dht

    def __len__(self) -> int:
        return len({record.key_id for record in self._dht.scan()})

    def __repr__(self) -> str:
        status = self._dht.status()
        return f"<hivekad's store of {status.records} records, {status.bytes} bytes>"


class DHTProtocol(protocol.DHTProtocol):
    """The node answers requests itself. This only sends them, as Petals does to ping its servers.

    The class keeps its base's name, since that is part of each request's name.
    """

    def __init__(self, dht: DHT, num_replicas: int, wait_timeout: float) -> None:
        super().__init__(_initialized_with_create=True)
        self._dht = dht
        self._validation = Validation(dht._node, None)
        self.node_id = DHTID.from_bytes(dht._node.node_id())
        self.client_mode = dht.client_mode
        # A request with no id keeps a client out of routing tables.
        self.node_info = dht_pb2.NodeInfo(node_id=b"" if dht.client_mode else bytes(self.node_id))
        self.bucket_size = BUCKET_SIZE
        self.num_replicas = num_replicas
        self.wait_timeout = wait_timeout
        self.storage = Storage(dht)
        self.authorizer = None
        self.rpc_semaphore = asyncio.Semaphore(2**31)

    @property
    def record_validator(self) -> Validation:
        return self._validation

    @record_validator.setter
    def record_validator(self, validator: Any) -> None:
        self._validation.replace(validator)

    @property
    def routing_table(self) -> RoutingTable:
        """A copy of the node's table as it is now."""
        table = RoutingTable(self.node_id, BUCKET_SIZE, depth_modulo=5)
        for peer in self._dht.peers():
            table.add_or_update_node(
                DHTID.from_bytes(peer.node_id), PeerID(peer.peer_id.to_bytes())
            )
        return table

    async def update_routing_table(self, *_: object, **__: object) -> None:
        """The node keeps its own table, and hands its own records over."""

    async def shutdown(self) -> None:
        """It has no handlers to remove."""
