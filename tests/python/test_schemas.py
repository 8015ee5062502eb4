"""Schemas of model folders, and of packed floats."""

import warnings

import hivekad
import numpy as np
import pytest
from model_files import safetensors


@pytest.mark.parametrize("function", [hivekad.schema_hash, hivekad.describe_tensors])
def test_a_variant_is_never_passed_over_in_silence(tmp_path, function):
    plain, half = tmp_path / "model.safetensors", tmp_path / "model.fp16.safetensors"
    plain.write_bytes(safetensors({"w": ("F32", [2], bytes(8))}))
    half.write_bytes(safetensors({"w": ("F16", [2], bytes(4))}))
    with pytest.warns(UserWarning, match="left out model.fp16.safetensors") as caught:
        assert function(tmp_path) == function(plain)
    assert [it.filename for it in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert function(tmp_path, variant="fp16") == function({"w": np.zeros(2, np.float16)})
        assert function(tmp_path, variant="") == function(plain)
    with pytest.raises(hivekad.InvalidArgumentError, match="no variant 'bf16'"):
        function(tmp_path, variant="bf16")
    with pytest.raises(hivekad.InvalidArgumentError, match="needs a path"):
        function(np.zeros(2), variant="fp16")


def test_packed_floats(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(safetensors({"w": ("F4", [2, 6], b"abcdef")}))
    pairs = hivekad.Tensor(b"abcdef").view((2, 3), "float4_e2m1fn_x2")
    assert hivekad.schema_hash(path) == hivekad.schema_hash({"w": pairs})

    path.write_bytes(safetensors({"w": ("F6_E2M3", [2, 4], b"abcdef")}))
    assert hivekad.describe_tensors(path)[0][:2] == ((2, 4), "float6_e2m3fn")
    with pytest.raises(hivekad.InvalidArgumentError, match="smaller than a byte"):
        pairs.view((2, 4), "float6_e2m3fn")
