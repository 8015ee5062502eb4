import gc
import weakref

import hivekad
import numpy as np
import pytest

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 complex64
    complex128"""


class OnlyDLPack:
    """As a torch tensor is, which has no buffer."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


@pytest.mark.parametrize("dtype", DTYPES.split())
@pytest.mark.parametrize("give", [np.asarray, OnlyDLPack])
def test_elements_are_shared_both_ways(dtype, give):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    tensor = hivekad.Tensor(give(array))
    assert (tensor.shape, tensor.dtype, tensor.nbytes) == ((2, 3), dtype, array.nbytes)
    for taken in (np.asarray(tensor), np.from_dlpack(tensor)):
        np.testing.assert_array_equal(taken, array, strict=True)
        assert np.shares_memory(taken, array)
    np.testing.assert_array_equal(hivekad.Tensor(give(array[::-1].T)), array[::-1].T)


@pytest.mark.parametrize("give", [np.asarray, OnlyDLPack])
@pytest.mark.parametrize("take", [np.asarray, np.from_dlpack, hivekad.Tensor.__dlpack__])
def test_an_array_lives_exactly_as_long_as_it_is_shared(give, take):
    array = np.ones(3)
    alive = weakref.ref(array)
    taken = take(hivekad.Tensor(give(array)))
    del array
    assert alive() is not None
    del taken
    gc.collect()
    assert alive() is None


def test_read_only_elements_stay_so():
    data = b"abcd"
    tensor = hivekad.Tensor(data).view([2], "int16")
    assert memoryview(tensor).readonly
    assert not np.shares_memory(np.from_dlpack(tensor), np.frombuffer(data, "u1"))
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__(copy=False)


def test_what_is_no_tensor_is_refused():
    with pytest.raises(TypeError, match="not list"):
        hivekad.Tensor([1.0])
    for array in (np.ones(2, ">f4"), np.array([None]), np.array(["a"])):
        with pytest.raises(ValueError, match="little-endian numbers"):
            hivekad.Tensor(array)
    with pytest.raises(ValueError):
        hivekad.Tensor(b"abc").view([2], "int16")
    with pytest.raises(BufferError, match="bfloat16"):
        memoryview(hivekad.Tensor(bytearray(2)).view([1], "bfloat16"))
    with pytest.raises(hivekad.MalformedError):
        hivekad.decode_tensor(hivekad.encode_tensor(np.ones(9))[:-20])


def test_messages_hold_a_tensor():
    array = np.linspace(0, 1, 100, dtype=np.float32)
    assert np.array_equal(hivekad.decode_tensor(hivekad.encode_tensor(array)), array)
    halved = hivekad.encode_tensor(array, hivekad.Compression.FLOAT16)
    assert np.array_equal(hivekad.decode_tensor(halved), array.astype(np.float16))
    messages = hivekad.split_tensor(array, chunk_bytes=100)
    assert len(messages) == 4
    with pytest.raises(hivekad.MalformedError):
        list(hivekad.combine_tensors(messages[:-1]))


def test_a_schema_hash_is_the_same_from_every_form(tmp_path):
    weight, steps = np.zeros((2, 3), np.float32), np.zeros((), np.int64)
    described = [hivekad.TensorDescription((), "long"), hivekad.TensorDescription((2, 3))]
    expected = hivekad.schema_hash(described)
    assert hivekad.schema_hash([steps, weight]) == expected
    assert hivekad.schema_hash({"weight": weight, "steps": steps}) == expected
    assert hivekad.schema_hash(map(hivekad.Tensor, [steps, weight])) == expected
    assert hivekad.schema_hash([weight, steps]) != expected
    np.save(tmp_path / "weight.npy", weight)
    assert hivekad.schema_hash(tmp_path / "weight.npy") == hivekad.schema_hash(weight)
    changed = hivekad.describe_tensors([steps, weight], device="cuda:1", requires_grad=True)
    assert [it[2:4] for it in changed] == [("cuda:1", False), ("cuda:1", True)]
    with pytest.raises(TypeError, match="'extra' must be an array"):
        hivekad.schema_hash({"extra": {}})
