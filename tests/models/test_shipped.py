"""Every shipped captioner's shapes at full size, without allocating its weights."""

import functools

import jax
import numpy as np
import pytest

from jaxcap import load_config
from jaxcap.config.registry import build_model
from jaxcap.config.sources import shipped_names
from jaxcap.models import Inputs

VOCABULARY = 10_201


def grid_shape(features):
    """Of the regions that a detector gives, or of a ResNet's stage."""
    if features.path:
        return features.max_regions, 1, 2048
    stride = 2 ** (features.stage + 1)
    channels = stride * (16 if "resnet18" in features.backbone else 64)
    return -(-features.image_height // stride), -(-features.image_width // stride), channels


@functools.cache  # Many configs differ only in their data.
def traced(model, losses, grid, group_size, tokens_shape):
    def forward(model, features, mask, tokens):
        encoding = model.encode(Inputs(features, mask, group_size), train=True)
        cache = model.init_cache(encoding, *tokens.shape[1:])
        decoded = model.decode(encoding, tokens, cache, train=True)
        extras = {name: model.loss_inputs(name, encoding, tokens) for name in losses}
        return encoding.attention, cache, decoded, extras

    shape = (tokens_shape[0], model.images_per_example, *grid)
    return jax.eval_shape(
        functools.partial(model.init_with_output, method=forward),
        jax.random.key(0),
        jax.ShapeDtypeStruct(shape, np.float32),
        jax.ShapeDtypeStruct(shape[:-1], bool),
        jax.ShapeDtypeStruct(tokens_shape, np.int32),
    )[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in shipped_names() if not n.endswith("/vsepp")])
def test_shapes_at_full_size(name):
    config = load_config(name)
    model, grid = build_model(config.model, VOCABULARY), grid_shape(config.features)
    batch, group, regions = config.train.batch_size, config.data.group_size, grid[0] * grid[1]
    tokens = (batch, config.train.captions_per_example, (config.data.max_caption_length or 40) + 1)
    losses = tuple(config.loss.auxiliary)
    attention, cache, decoded, extras = traced(model, losses, grid, group, tokens)

    assert decoded.logits.shape == (*tokens, VOCABULARY)
    assert decoded.cache == cache
    assert {weights.shape[:3] for weights in decoded.attention.values()} == {tokens}
    if model.images_per_example == 2:
        expected = dict.fromkeys(["before", "after"], (batch, *grid[:2]))
    else:
        expected = {"distinctive": (batch, regions), "similarity": (batch, group, regions)}
        expected = expected if model.uses_groups else {}
        assert decoded.attention["regions"].shape == (*tokens, regions)
    assert {name: array.shape for name, array in attention.items()} == expected
    if "cycle" in losses:
        predicted, after = extras["cycle"]
        assert predicted.shape == after.shape == (batch, after.shape[1])
    if "memory_classification" in losses:
        assert extras["memory_classification"].shape == (batch, VOCABULARY)
