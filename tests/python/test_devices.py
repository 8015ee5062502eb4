"""Tensors on a GPU, with stand-ins that follow the rules of CuPy's and torch's DLPack."""

import hivekad
import numpy as np
import pytest
from daemons import PATIENCE

CUDA, PINNED = 2, 3


class DeviceArray:
    """Like CuPy's array: the host gets its elements only by asking DLPack for a copy."""

    def __init__(self, elements, index=1):
        self.elements, self.index = np.array(elements, np.float32), index
        self.shape, self.dtype = self.elements.shape, self.elements.dtype
        self.device = f"<CUDA Device {index}>"

    def __dlpack_device__(self):
        return CUDA, self.index

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        assert (stream, dl_device, copy) == (None, (1, 0), True)
        return self.elements.copy(order="A").__dlpack__()


class TorchTensor(DeviceArray):
    """Like torch's parameter on a GPU that is not the current one, which DLPack cannot export."""

    requires_grad = True

    def __dlpack__(self, **options):
        raise BufferError("Can't export tensors on a different CUDA device index")

    def detach(self):
        detached = TorchTensor([], self.index)
        detached.elements, detached.requires_grad = self.elements, False
        return detached

    def cpu(self):
        assert not self.requires_grad
        return self.elements.copy(order="A").view(HostTensor)

    def copy_(self, source):
        assert not self.requires_grad
        self.elements[...] = source


class HostTensor(np.ndarray):
    def contiguous(self):
        return np.ascontiguousarray(self)


@pytest.mark.parametrize("kind", [DeviceArray, TorchTensor])
def test_a_stream_carries_the_elements_and_the_device_index(endpoints, kind):
    server, client, peer = endpoints
    server.add_stream_handler("tensors", lambda _, it: it.send_tensors(it.receive_tensors()))
    server.add_stream_handler(
        "frames", lambda _, it: it.send_frames(frame.obj for frame in it.receive_frames())
    )
    sent = [kind([[1, 2], [3, 4]], index=0), kind([5], index=3), np.float32([6])]
    with client.open_stream(peer, "tensors") as stream:
        stream.send_tensors(sent)
        tensors = stream.receive_tensors()
    assert [np.asarray(it).tolist() for it in tensors] == [[[1, 2], [3, 4]], [5], [6]]
    assert [it.device_index for it in tensors] == [0, 3, None]
    assert tensors[0].requires_grad == (kind is TorchTensor)
    assert tensors[1].view([4], "uint8").device_index == 3
    with client.open_stream(peer, "frames") as stream:
        stream.send_frames(sent)
        assert [frame.obj.device_index for frame in stream.receive_frames()] == [0, 3, None]


@pytest.mark.parametrize("kind", [DeviceArray, TorchTensor])
def test_messages_and_calls_take_the_elements(endpoints, kind):
    server, client, peer = endpoints
    tensor, elements = kind([1, 2, 3]), np.float32([1, 2, 3])
    assert np.array_equal(hivekad.decode_tensor(hivekad.encode_tensor(tensor)), elements)
    [whole] = hivekad.combine_tensors(hivekad.split_tensor(tensor, chunk_bytes=4))
    assert np.array_equal(whole, elements)
    server.add_unary_handler("double", lambda _, data: kind(2 * np.frombuffer(data, np.float32)))
    assert client.call_unary(peer, "double", tensor) == (2 * elements).tobytes()


def test_an_array_that_claims_a_buffer_is_still_copied():
    class WithBuffer(bytes):
        def __dlpack_device__(self):
            return CUDA, 1

        __dlpack__ = DeviceArray([7]).__dlpack__

    assert np.asarray(hivekad.Tensor(WithBuffer())).tolist() == [7]


def test_pinned_memory_is_shared():
    array = np.ones(3)

    class Pinned:
        __dlpack__ = array.__dlpack__

        def __dlpack_device__(self):
            return PINNED, 0

    tensor = hivekad.Tensor(Pinned())
    assert tensor.device_index is None and np.shares_memory(tensor, array)


def test_a_library_that_cannot_copy_is_named():
    class OldArray(DeviceArray):
        def __dlpack__(self, stream=None):
            raise AssertionError("this would be a pointer into the GPU")

    with pytest.raises(hivekad.InvalidArgumentError, match="OldArray is on cuda:1.*dl_device"):
        hivekad.Tensor(OldArray([1]))


def test_a_schema_hash_has_torchs_name_for_the_device_and_copies_nothing():
    array = DeviceArray([1, 2])
    del array.elements
    assert hivekad.schema_hash(array) == hivekad.schema_hash(np.float32([0, 0]), device="cuda:1")


def test_a_served_model_keeps_its_schema_hash(pair):
    state = {"a": DeviceArray([1, 2]), "b": DeviceArray([3])}
    with hivekad.ServedModel(pair[0], state):
        fetched = hivekad.fetch_model(pair[1], hivekad.schema_hash(state), expected=state)
    assert np.asarray(fetched.tensors["a"]).tolist() == [1, 2]
    state["b"].index = 0
    with pytest.raises(hivekad.InvalidArgumentError, match="on cuda:0, cuda:1: name one device"):
        hivekad.ServedModel(pair[0], state)


def test_the_mean_reaches_a_torch_tensor_on_its_gpu(groups):
    ours = [TorchTensor(np.float32([[0, 4], [2, 6]]).T), np.float32([1])]
    other = groups[1].average([np.zeros((2, 2), np.float32), np.float32([3])], return_future=True)
    groups[0].average(ours)
    other.result(PATIENCE)
    assert (ours[0].elements.tolist(), ours[1].tolist()) == ([[0, 1], [2, 3]], [2])


@pytest.mark.parametrize(("kind", "return_future"), [(DeviceArray, False), (TorchTensor, True)])
def test_a_mean_that_could_not_reach_the_gpu_is_refused_for_all(groups, kind, return_future):
    with pytest.raises(hivekad.InvalidArgumentError, match="tensor 0 is on a GPU"):
        groups[0].average(kind([1]), return_future=return_future)
    with pytest.raises(hivekad.InvalidArgumentError, match="says: .*tensor 0 is on a GPU"):
        groups[1].average(np.float32([1]), timeout=PATIENCE)
