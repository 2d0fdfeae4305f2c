"""The backbone and the data of the stored runs, which are rebuilt because they are larger."""

import json
import math
import struct
from unittest import mock

import numpy as np

from tests import toys


def write_inputs(folder):
    """Writes `backbone/`, `pairs/` and `photos/`."""
    write_backbone(folder / "backbone")
    with mock.patch.dict(toys.SPLIT_SIZES, train=4, val=2, test=2):
        toys.write_pairs(folder / "pairs")
    with mock.patch.dict(toys.SPLIT_SIZES, train=48, val=8, test=11):
        toys.write_photos(folder / "photos")


def write_backbone(folder):
    """A run knows its backbone by the file's hash, so no library's version may change a byte.

    Hence `RandomState`, the only stream that NumPy keeps fixed, and a header written by hand.
    """
    rng, header, data = np.random.RandomState(0), {}, b""
    for name, like in sorted(toys.resnet_tensors(blocks=[1], bottleneck=False).items()):
        values = rng.randint(-1024, 1025, like.shape, dtype=np.int32) / 1024
        if like.ndim == 4:
            values *= math.sqrt(3 / like[0].size)
        elif name.endswith(("weight", "running_var")):
            values = (3 + values) / 4
        else:
            values /= 8
        start, data = len(data), data + values.astype("<f4").tobytes()
        header[name] = {"dtype": "F32", "shape": like.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
