"""The results of calls. The C++ extension builds these by class name and field position."""

from __future__ import annotations

import importlib
from typing import Any, Literal, NamedTuple

from ._errors import Error
from ._native import Tensor
from ._peer_id import PeerID


class ValueWithExpiration(NamedTuple):
    """A record. For a dictionary, `value` maps each subkey to a ValueWithExpiration of its own."""

    value: Any
    expiration_time: float


class ExtType(NamedTuple):
    """A msgpack extension, which passes through unchanged."""

    code: int
    data: bytes


class Refusal(NamedTuple):
    """Why one holder did not accept a record. `verdict` is a word such as "superseded"."""

    peer_id: PeerID
    verdict: str
    detail: str


class StoreOutcome(NamedTuple):
    """True if at least one holder accepted the record, and none has a value that beats it.

    `replicas` is how many nodes accepted it. `local_only` means that no other node answered.
    """

    error: Error | None
    replicas: int
    local_only: bool
    expiration_time: float
    refusals: list[Refusal]

    def __bool__(self) -> bool:
        return self.error is None


class GetOutcome(NamedTuple):
    """True if the key was found. Otherwise `error` tells a missing key from a failed read.

    `owners` maps each signed subkey to the fingerprint of its signing key. `local_only` means that
    no other node answered.
    """

    error: Error | None
    found: ValueWithExpiration | None
    owners: dict[Any, str]
    local_only: bool

    def __bool__(self) -> bool:
        return self.error is None


class Change(NamedTuple):
    """A change to one subkey of a watched key, or to its plain value if `subkey` is None.

    For "gone", the other fields give the last state.
    """

    kind: Literal["added", "replaced", "renewed", "gone"]
    subkey: Any
    value: Any
    expiration_time: float
    owner: str | None


class Record(NamedTuple):
    """A record as validators and scan() see it. Holders know a key only by its key_id().

    `owner` is the fingerprint of the key that signed it, and the signature has been verified.
    """

    key_id: bytes
    subkey: Any
    value: Any
    expiration_time: float
    owner: str | None

    @property
    def is_removal(self) -> bool:
        """Whether this is a request to remove the stored record. Its value is then None."""
        return isinstance(self, Removal)


class Removal(Record):
    """A subclass, so that a validator can still unpack any record into five names."""

    __slots__ = ()


class _StatusFields(NamedTuple):
    healthy: bool
    reachability: Literal["unknown", "direct", "relayed", "unreachable"]
    peers: int
    records: int
    bytes: int


class Status(_StatusFields):
    """A node's state. As a tuple, it unpacks into its first five fields.

    A node is healthy if it has peers (or was given none to join) and its store is not damaged.
    `problem` says why it is not healthy. `storage_problem` says why its store has recently failed
    or refused records, as when it is full. Both are empty if all is well.
    """

    problem: str = ""
    storage_problem: str = ""

    def __repr__(self) -> str:
        reasons = "".join(f", {name}={text!r}" for name, text in vars(self).items() if text)
        return f"{super().__repr__()[:-1]}{reasons})"


def status_of(*fields: Any) -> Status:
    status = Status(*fields[:-2])
    status.problem, status.storage_problem = fields[-2:]
    return status


class Peer(NamedTuple):
    """An entry of the routing table."""

    peer_id: PeerID
    node_id: bytes
    addresses: list[str]


class Connection(NamedTuple):
    """How calls reach a peer. "punched" is a direct connection that has replaced a relayed one."""

    peer_id: PeerID
    address: str
    path: Literal["direct", "relayed", "punched"]


class Holder(NamedTuple):
    """A node near a key. `version` is what it has, or why it has nothing or did not answer."""

    peer: Peer
    version: GetOutcome
    up_to_date: bool


class TensorDescription(NamedTuple):
    """Everything about a tensor except its elements. A schema hash leaves out the name."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    device: str = "cpu"
    requires_grad: bool = False
    pin_memory: bool = False
    name: str = ""


class ModelInfo(NamedTuple):
    """One version of a model. `digest` covers the paths and the content of all its files.

    `nbytes` counts the tensors' elements. `schema_hash` is empty for files that hold no safetensors
    model. `owner` is the fingerprint of the key that published it under `name`, if any did.
    """

    schema_hash: bytes
    version: int
    digest: bytes
    nbytes: int
    file_bytes: int
    name: str | None
    owner: str | None


class ModelOffer(NamedTuple):
    """A peer's claim to have a model. An owner's signature is verified, and the claim is not."""

    model: ModelInfo
    peer_id: PeerID
    addresses: list[str]


class FetchedModel(NamedTuple):
    """`tensors` is empty if the model went to a path.

    `holders` counts the bytes from each peer, and `reused` those that were at hand.
    """

    model: ModelInfo
    tensors: dict[str, Tensor]
    holders: dict[PeerID, int]
    reused: int

    def state_dict(self) -> dict[str, Any]:
        """The tensors as torch's, for load_state_dict(). They share their elements."""
        torch = importlib.import_module("torch")
        return {name: torch.from_dlpack(tensor) for name, tensor in self.tensors.items()}
