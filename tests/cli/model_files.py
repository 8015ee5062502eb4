"""Small models to serve and fetch."""

import json
import math
import random
import struct

WIDTHS = {"U8": 1, "BF16": 2, "F32": 4, "I64": 8}


def weights(seed=1, rows=5):
    shapes = {
        "a.mask": ("U8", [3]),
        "b.bias": ("BF16", [7]),
        "b.weight": ("F32", [rows, 2**18]),
        "c.empty": ("F32", [0, 2]),
        'd."schritt"-ü': ("I64", []),
    }
    draw = random.Random(seed).randbytes
    return {
        name: (dtype, shape, draw(WIDTHS[dtype] * math.prod(shape)))
        for name, (dtype, shape) in shapes.items()
    }


def safetensors(tensors):
    header, data = {}, b""
    for name, (dtype, shape, elements) in tensors.items():
        offsets = [len(data), len(data) + len(elements)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += elements
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data
