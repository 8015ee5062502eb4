"""An installed wheel works in one process with torch, which brings its own C++ runtime and fmt.

Usage: beside_torch.py NAME    The module to import first.
"""

import importlib
import sys

importlib.import_module(sys.argv[1])

import hivekad  # noqa: E402
import pytest  # noqa: E402
import torch  # noqa: E402

model = torch.nn.Linear(3, 2)
key = hivekad.schema_hash(model)
with hivekad.DHT(data_dir="state") as seed, hivekad.DHT(seed.get_visible_maddrs()) as second:
    assert second.store(key, ("step", 120), ttl=600, subkey="worker-3")
    assert seed.get(key, latest=True).value["worker-3"].value == ("step", 120)

    # Each side still catches its own C++ exceptions.
    with pytest.raises(ValueError, match="msgpack holds only"):
        second.store(key, 1 << 70, ttl=600)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        model(torch.zeros(1, 4))

weight = model.weight.detach()
assert torch.equal(torch.from_dlpack(hivekad.Tensor(weight)), weight)
print(f"hivekad works with torch {torch.__version__} when {sys.argv[1]} is imported first")
