import math

import numpy as np
import pytest

from jaxcap import InputError
from jaxcap.config import FeaturesConfig
from jaxcap.features.extraction import Extractor
from tests import toys
from tests.backbones.outputs import in_float32
from tests.reference import assert_close, layer_norm, softmax

WIDTH, SIDE = 128, 3
# Two rows and four columns of patches, so that the positions both shrink and grow.
PIXELS = np.random.default_rng(0).integers(256, size=(1, 28, 56, 3), dtype=np.uint8)


def random_tensors(depth):
    """Float16 tensors under Transformers' names."""
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.position_embeddings": (1, 1 + SIDE**2, WIDTH),
    }
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{name}"] = (WIDTH, WIDTH)
        layers |= {f"{block}.mlp.fc1": (4 * WIDTH, WIDTH), f"{block}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        for n in (1, 2):
            layers[f"{block}.norm{n}"] = shapes[f"{block}.layer_scale{n}.lambda1"] = (WIDTH,)
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    return {
        name: np.float16(rng.normal(size=shape) / (1 if len(shape) % 2 else math.sqrt(shape[1])))
        for name, shape in shapes.items()
    }


def bicubic(rows, count):
    """Keys' kernel with a = -0.75, between pixel centres, repeating the edges."""

    def weight(d):
        return 1.25 * d**3 - 2.25 * d**2 + 1 if d < 1 else -0.75 * (d - 1) * (d - 2) ** 2 * (d < 2)

    centres = (np.arange(count) + 0.5) * len(rows) / count - 0.5
    taps = {tap: rows[np.clip(tap, 0, len(rows) - 1)] for tap in range(-2, len(rows) + 2)}
    return np.array([sum(weight(abs(c - tap)) * row for tap, row in taps.items()) for c in centres])


def numpy_dinov2(tensors, pixels, depth):
    tensors = {name: np.float64(tensor) for name, tensor in tensors.items()}

    def linear(name, x):
        weight = tensors[f"{name}.weight"]
        return x @ weight.reshape(len(weight), -1).T + tensors[f"{name}.bias"]

    def norm(name, x):
        return layer_norm({"scale": tensors[f"{name}.weight"], "bias": tensors[f"{name}.bias"]}, x)

    image = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    patches = [image[:, y : y + 14, x : x + 14].ravel() for y in (0, 14) for x in (0, 14, 28, 42)]
    first, *others = tensors["embeddings.position_embeddings"][0]
    positions = [bicubic(row, 4) for row in bicubic(np.reshape(others, (SIDE, SIDE, WIDTH)), 2)]
    x = linear("embeddings.patch_embeddings.projection", np.array(patches)) + np.vstack(positions)
    x = np.vstack([tensors["embeddings.cls_token"][0] + first, x])
    for block in (f"encoder.layer.{index}" for index in range(depth)):
        inputs = [
            np.hsplit(linear(f"{block}.attention.attention.{name}", norm(f"{block}.norm1", x)), 2)
            for name in ("query", "key", "value")
        ]
        heads = np.hstack([softmax(q @ k.T / 8) @ v for q, k, v in zip(*inputs, strict=True)])
        y = linear(f"{block}.attention.output.dense", heads)
        x = x + y * tensors[f"{block}.layer_scale1.lambda1"]
        y = linear(f"{block}.mlp.fc1", norm(f"{block}.norm2", x))
        y = linear(f"{block}.mlp.fc2", y * (1 + np.vectorize(math.erf)(y / math.sqrt(2))) / 2)
        x = x + y * tensors[f"{block}.layer_scale2.lambda1"]
    return norm("layernorm", x[1:]).reshape(2, 4, WIDTH)


def test_half_of_dinov2_equals_numpy(tmp_path):
    tensors = random_tensors(depth=4)
    backbone = Extractor(FeaturesConfig(str(toys.write_backbone(tmp_path, tensors)), 2, 28, 56))
    assert backbone.shape == (2, 4, WIDTH)
    assert_close(in_float32(backbone, PIXELS)[0], numpy_dinov2(tensors, PIXELS[0], depth=2), 2e-4)


def test_broken_patches_and_registers_are_refused(tmp_path):
    tensors = random_tensors(depth=1)
    toys.write_backbone(tmp_path, tensors)
    with pytest.raises(InputError, match=r"features\.image_width is 160.*such as 168"):
        Extractor(FeaturesConfig(str(tmp_path), 4, 112, 160))
    toys.write_backbone(tmp_path, tensors | {"embeddings.register_tokens": np.zeros((1, 4, WIDTH))})
    with pytest.raises(InputError, match="has register tokens"):
        Extractor(FeaturesConfig(str(tmp_path)))
