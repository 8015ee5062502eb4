"""Where another library's tensor is, and how its elements get to host memory and back."""

from typing import Any

from ._errors import InvalidArgumentError

# DLPack's device types, with torch's names for them. Pinned memory (3 and 11) is the host's.
_KINDS = {1: "cpu", 2: "cuda", 3: "cpu", 8: "mps", 10: "cuda", 11: "cpu", 13: "cuda", 14: "xpu"}
_DLPACK_CPU = (1, 0)


def device_index(tensor: Any) -> int | None:
    """The index of the GPU or other device that holds the elements, or None for host memory."""
    if not hasattr(tensor, "__dlpack_device__"):
        return None
    kind, index = tensor.__dlpack_device__()
    return None if _KINDS.get(kind) == "cpu" else int(index)


def device_name(tensor: Any) -> str:
    """The device as torch would name it, such as "cuda:0", whichever library has the tensor."""
    device = getattr(tensor, "device", "cpu")
    # torch has devices that DLPack lacks, such as "meta".
    if hasattr(device, "type") or not hasattr(tensor, "__dlpack_device__"):
        return str(device)
    kind, index = tensor.__dlpack_device__()
    name = _KINDS.get(kind)
    return "cpu" if name == "cpu" else f"{name}:{index}" if name else str(device)


def host_capsule(tensor: Any) -> object:
    """Exports the elements through DLPack, after a copy to the host if they are on a device."""
    # torch exports no tensor that has a gradient.
    if getattr(tensor, "requires_grad", False):
        tensor = tensor.detach()
    # Its DLPack copies only from the current GPU, and in older releases not at all. It may also
    # keep a pending negation or conjugation in a flag, which DLPack has no place for.
    for step in ("cpu", "resolve_conj", "resolve_neg"):
        if hasattr(tensor, step):
            tensor = getattr(tensor, step)()
    if device_index(tensor) is None:
        return tensor.__dlpack__()
    try:
        return tensor.__dlpack__(dl_device=_DLPACK_CPU, copy=True)
    except (TypeError, BufferError) as error:
        raise InvalidArgumentError(
            f"the {type(tensor).__name__} is on {device_name(tensor)}, and its library did not "
            f"copy it to the host through DLPack ({error}): pass a copy in host memory"
        ) from error


class HostCopies:
    """Stands in for the torch tensors on GPUs among `tensors`, while they are changed in place."""

    def __init__(self, tensors: list[Any]) -> None:
        self._copies = {
            place: (tensor, tensor.detach().cpu().contiguous())
            for place, tensor in enumerate(tensors)
            if hasattr(tensor, "copy_") and device_index(tensor) is not None
        }
        self.tensors = list(tensors)
        for place, (_, copy) in self._copies.items():
            self.tensors[place] = copy

    def write_back(self) -> None:
        """Copies the elements to the tensors that they came from."""
        for tensor, copy in self._copies.values():
            tensor.detach().copy_(copy)
