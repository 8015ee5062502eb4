"""Turns the arguments of hivemind's AllReduceRunner into a native round, where that is faithful."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _native
from .._errors import InvalidArgumentError
from ._averaging_streams import MAX_GROUP_ID_BYTES
from ._log import logger

_CODECS = [
    "NoCompression",
    "Float16Compression",
    "ScaledFloat16Compression",
    "Uniform8BitQuantization",
    "Quantile8BitQuantization",
    "BlockwiseQuantization",
]
_ADAPTIVE = ["SizeAdaptiveCompression", "RoleAdaptiveCompression", "PerTensorCompression"]
PLAN_NEEDS = {
    "hivemind.compression": [*_CODECS, *_ADAPTIVE, "CompressionInfo.from_tensor"],
    "hivemind.compression.base": ["USE_LEGACY_BFLOAT16"],
    "hivemind.averaging.partition": ["DEFAULT_PART_SIZE_BYTES"],
}

_KNOWN_OPTIONS = {
    "peer_fractions",
    "modes",
    "weight",
    "compression",
    "tensor_infos",
    "part_size_bytes",
    "sender_timeout",
    "reducer_timeout",
    "prefetch",
}


def native_round(
    averager: Any,
    tensors: Sequence[Any],
    peers: Sequence[Any],
    group_id: bytes,
    options: Mapping[str, Any],
) -> _native.HivemindRound | None:
    """Returns None for a round that is left to hivemind, which then also reports its own errors."""
    try:
        if unknown := options.keys() - _KNOWN_OPTIONS:
            raise InvalidArgumentError(f"it has the options {sorted(unknown)}")
        if not 0 < len(group_id) <= MAX_GROUP_ID_BYTES:
            raise InvalidArgumentError(f"its group id has {len(group_id)} bytes")
        shares, modes = options["peer_fractions"], options.get("modes")
        sends = [mode.name != "AUX" for mode in modes] if modes else [True] * len(peers)
        own_place = list(peers).index(averager._p2p.peer_id)
        weight = options.get("weight")
        settings = {
            "self": own_place,
            "group_id": group_id,
            "weight": float(sends[own_place] if weight is None else weight),
            "alpha": float(averager._averaging_alpha),
            "widen_bfloat16": importlib.import_module(
                "hivemind.compression.base"
            ).USE_LEGACY_BFLOAT16,
            **_timeouts(options),
        }
        members = [(float(share), it) for share, it in zip(shares, sends, strict=True)]
        return _native.create_hivemind_round(_inputs(tensors, options), members, settings)
    except (InvalidArgumentError, ValueError) as reason:
        _note_stock_round(str(reason))
        return None


@functools.cache
def _note_stock_round(reason: str) -> None:
    """Once for each reason, since hivemind shows INFO by default, and rounds repeat."""
    logger.info("hivemind's own code runs a round of averaging, since %s", reason)


def _timeouts(options: Mapping[str, Any]) -> dict[str, float | None]:
    sender, reducer = options.get("sender_timeout"), options.get("reducer_timeout")
    if reducer is not None and (sender is None or reducer <= sender):
        raise InvalidArgumentError("reducer_timeout is not longer than sender_timeout")
    return {"sender_timeout": sender, "reducer_timeout": reducer}


def _inputs(tensors: Sequence[Any], options: Mapping[str, Any]) -> list[tuple[Any, int, int]]:
    """Each tensor with its compression, and the number of elements in each of its parts."""
    compressions = importlib.import_module("hivemind.compression")
    partition = importlib.import_module("hivemind.averaging.partition")
    part_bytes = options.get("part_size_bytes", partition.DEFAULT_PART_SIZE_BYTES)
    compression = options.get("compression", compressions.NoCompression())
    infos = options.get("tensor_infos")
    if infos is None:
        infos = [
            compressions.CompressionInfo.from_tensor(it, key=i) for i, it in enumerate(tensors)
        ]
    # A subclass of either kind may do anything, so only the classes themselves count.
    adaptive = {getattr(compressions, name) for name in _ADAPTIVE}
    codecs = {getattr(compressions, name) for name in _CODECS}
    inputs = []
    for tensor, info in zip(tensors, infos, strict=True):
        codec = compression
        while type(codec) in adaptive:
            codec = codec.choose_compression(info)
        if type(codec) not in codecs or vars(codec):
            raise InvalidArgumentError(f"its compression is a custom {type(codec).__name__}")
        if tensor.device.type != "cpu" or not tensor.is_floating_point():
            raise InvalidArgumentError(f"it has a tensor of {tensor.dtype} on {tensor.device}")
        if isinstance(codec, compressions.Float16Compression) and "bfloat" in str(tensor.dtype):
            raise InvalidArgumentError("stock peers cannot decode bfloat16 in that compression")
        element_bytes = tensor.element_size() * codec.estimate_compression_ratio(info)
        inputs.append((tensor, codec.compression_type, int(part_bytes / element_bytes)))
    return inputs
