"""A Kademlia DHT for distributed jobs, which joins hivemind's swarms without torch or a fork.

Use it as you would hivemind's:

    with hivekad.DHT(["127.0.0.1:4001"]) as dht:
        dht.store("step", 120, hivekad.get_dht_time() + 60)
        value, expiration_time = dht.get("step", latest=True)
"""

from . import _native
from ._coordination import Barrier, Event, Events, Registry
from ._dht import DHT
from ._endpoint import Caller, Endpoint
from ._errors import (
    ClosedError,
    DeadlockError,
    Error,
    ForkError,
    HandlerError,
    InvalidArgumentError,
    LocalFailureError,
    MalformedError,
    NotFoundError,
    RefusedError,
    StoppedError,
    TimedOutError,
    UnreachableError,
    UnsupportedError,
)
from ._future import Future
from ._group import Generation, Group, GroupStatus
from ._launch import JobFile, Launch
from ._models import ModelFollower, ServedModel, fetch_model, list_offers
from ._native import Tensor
from ._peer_id import PeerID
from ._records import Outcomes
from ._results import (
    Change,
    Connection,
    ExtType,
    FetchedModel,
    GetOutcome,
    Holder,
    ModelInfo,
    ModelOffer,
    Peer,
    Record,
    Refusal,
    Status,
    StoreOutcome,
    TensorDescription,
    ValueWithExpiration,
)
from ._streams import ItemStream, Stream
from ._tensors import (
    Compression,
    combine_tensors,
    decode_tensor,
    describe_tensors,
    encode_tensor,
    schema_hash,
    split_tensor,
)
from ._validators import Between, OwnedBytes, RecordSchema, SigningKey
from ._values import KeyId
from ._watch import Lease, Watch
from .utils import get_dht_time

__all__ = [
    "Barrier",
    "Between",
    "Caller",
    "Change",
    "Connection",
    "ClosedError",
    "Compression",
    "DHT",
    "DeadlockError",
    "Endpoint",
    "Error",
    "Event",
    "Events",
    "ExtType",
    "FetchedModel",
    "ForkError",
    "Future",
    "Generation",
    "GetOutcome",
    "Group",
    "GroupStatus",
    "Holder",
    "HandlerError",
    "InvalidArgumentError",
    "ItemStream",
    "JobFile",
    "KeyId",
    "Launch",
    "Lease",
    "LocalFailureError",
    "MalformedError",
    "ModelFollower",
    "ModelInfo",
    "ModelOffer",
    "NotFoundError",
    "Outcomes",
    "OwnedBytes",
    "Peer",
    "PeerID",
    "Record",
    "RecordSchema",
    "Refusal",
    "RefusedError",
    "Registry",
    "ServedModel",
    "SigningKey",
    "Status",
    "StoppedError",
    "StoreOutcome",
    "Stream",
    "Tensor",
    "TensorDescription",
    "TimedOutError",
    "UnreachableError",
    "UnsupportedError",
    "ValueWithExpiration",
    "Watch",
    "combine_tensors",
    "decode_tensor",
    "describe_tensors",
    "encode_tensor",
    "fetch_model",
    "get_dht_time",
    "key_id",
    "list_offers",
    "schema_hash",
    "split_tensor",
]
__version__ = _native.version()


def key_id(key: object) -> bytes:
    """Returns the 20-byte hash under which a key is stored, as in `Record.key_id`.

    Its hex() is what `dhttool id` prints. To use it in place of the key, wrap it in a KeyId.
    """
    return _native.key_id(key)


# Tracebacks then show the names that users know.
for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = __name__
