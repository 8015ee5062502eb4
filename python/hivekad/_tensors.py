"""Schema hashes and hivemind's tensor messages, for arrays and tensors of any library."""

from __future__ import annotations

import enum
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _native
from ._devices import device_name
from ._errors import InvalidArgumentError
from ._native import Tensor
from ._results import TensorDescription
from ._streams import MAX_BYTES


class Compression(enum.IntEnum):
    """The values of hivemind's CompressionType."""

    NONE = 0
    MEANSTD_16BIT = 1
    FLOAT16 = 2
    QUANTILE_8BIT = 3
    UNIFORM_8BIT = 4
    BLOCKWISE_8BIT = 5


def describe_tensors(
    tensors: Any,
    *,
    device: str | None = None,
    requires_grad: bool | None = None,
    variant: str | None = None,
) -> list[TensorDescription]:
    """What schema_hash() hashes, in its order. Compare these when two hashes differ."""
    return _describe_all(tensors, device, requires_grad, variant)


def schema_hash(
    tensors: Any,
    *,
    device: str | None = None,
    requires_grad: bool | None = None,
    variant: str | None = None,
) -> bytes:
    """The 20 bytes that hivemind's compute_schema_hash gives. No elements are read.

    `tensors` is an array, a tensor or a TensorDescription; a sequence of those; a state dict, which
    is sorted by name; a torch module, which stands for its state dict; or the path of a model.
    `device` and `requires_grad` override the tensors' own. `requires_grad` applies only to dtypes
    that can have a gradient. The result's hex() is what `dhttool schema` prints.

    `variant` chooses among a folder's weights: "fp16" for model.fp16.safetensors, or "" for the
    plain ones. A UserWarning names any other weights in the folder that were left out.
    """
    return _native.schema_hash(_describe_all(tensors, device, requires_grad, variant))


def unwrap_module(model: Any) -> Any:
    """Gives a torch module's state dict, and anything else as it is. It never imports torch."""
    nn = sys.modules.get("torch.nn")
    # A ParameterList is a module too, but counts as the sequence of tensors that it is.
    if nn is None or not isinstance(model, nn.Module) or isinstance(model, nn.ParameterList):
        return model
    return model.state_dict()


def _describe_all(
    tensors: Any, device: str | None, requires_grad: bool | None, variant: str | None
) -> list[TensorDescription]:
    if isinstance(tensors, str | os.PathLike):
        descriptions, notices = _native.read_schema(tensors, device, requires_grad, variant)
        for notice in notices:
            warnings.warn(notice, stacklevel=3)
        return descriptions
    if variant is not None:
        raise InvalidArgumentError(
            "variant chooses among the weights in a folder, so it needs a path"
        )
    tensors = unwrap_module(tensors)
    named: Iterable[tuple[str, Any]]
    if isinstance(tensors, Mapping):
        named = sorted(tensors.items())
    elif hasattr(tensors, "shape"):
        named = [("", tensors)]
    else:
        named = (("", tensor) for tensor in tensors)
    return [_override(_describe(name, it), device, requires_grad) for name, it in named]


def _describe(name: str, tensor: Any) -> TensorDescription:
    if isinstance(tensor, TensorDescription):
        return tensor._replace(name=name or tensor.name)
    if not hasattr(tensor, "shape") or not hasattr(tensor, "dtype"):
        which = repr(name) if name else "each item"
        raise TypeError(f"{which} must be an array or a tensor, not {type(tensor).__name__}")
    if (layout := str(getattr(tensor, "layout", ""))).startswith("torch.sparse"):
        raise InvalidArgumentError(f"a schema has only dense tensors, not {layout}")
    return TensorDescription(
        tuple(tensor.shape),
        # numpy's str() has the byte order in it, and torch's dtypes have no name.
        str(getattr(tensor.dtype, "name", tensor.dtype)).removeprefix("torch."),
        device_name(tensor),
        bool(getattr(tensor, "requires_grad", False)),
        _is_pinned(tensor),
        name,
    )


def _is_pinned(tensor: Any) -> bool:
    try:
        return bool(tensor.is_pinned())
    except (AttributeError, RuntimeError):  # The second comes from torch without a GPU's driver.
        return False


def _override(
    it: TensorDescription, device: str | None, requires_grad: bool | None
) -> TensorDescription:
    if device is not None:
        it = it._replace(device=str(device))
    if requires_grad is not None:
        it = it._replace(requires_grad=requires_grad and _native.can_require_grad(it.dtype))
    return it


def encode_tensor(
    tensor: object, compression: int = Compression.NONE, *, widen_bfloat16: bool = True
) -> bytes:
    """Serializes a tensor as hivemind's runtime_pb2.Tensor.

    `widen_bfloat16` sends bfloat16 as float32, as hivemind does by default.
    """
    return _native.encode_tensor(tensor, Compression(compression), widen_bfloat16)


def decode_tensor(message: bytes) -> Tensor:
    """Decodes a serialized runtime_pb2.Tensor, with any of hivemind's compressions."""
    return _native.decode_tensor(message)


def split_tensor(
    tensor: object,
    compression: int = Compression.NONE,
    *,
    widen_bfloat16: bool = True,
    chunk_bytes: int = 1 << 16,
) -> list[bytes]:
    """Splits a tensor into messages for an ItemStream, as hivemind's split_for_streaming does."""
    return _native.split_tensor(tensor, Compression(compression), widen_bfloat16, chunk_bytes)


def combine_tensors(messages: Iterable[bytes], *, max_bytes: int = MAX_BYTES) -> Iterator[Tensor]:
    """Reassembles any number of split tensors. A tensor over `max_bytes` is refused."""
    combiner = _native.make_combiner(max_bytes)
    for message in messages:
        if (tensor := combiner.add(message)) is not None:
            yield tensor
    combiner.finish()
