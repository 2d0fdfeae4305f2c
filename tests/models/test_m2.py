"""The M² Transformer against NumPy, one photo at a time and without its padding."""

import jax
import numpy as np
import pytest

from jaxcap.models import Inputs, MeshedMemoryCaptioner
from tests.reference import (
    assert_close,
    cosine,
    dense,
    join,
    normal,
    random_params,
    relu,
    sigmoid,
    softmax,
)

HEADS, WIDTH, LEVELS, SLOTS = 2, 8, 3, 3


def norm(params, x):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return standard * params["scale"] + params["bias"]


def attend(params, x, source, slots=None, causal=False):
    """The block's output and its heads' mean weights."""
    keys, values = dense(params["key"], source), dense(params["value"], source)
    if slots:
        keys = np.vstack([keys, np.sqrt(WIDTH / HEADS) * slots["key_slots"]])
        values = np.vstack([values, np.sqrt(SLOTS) * slots["value_slots"]])
    heads, weights = [], []
    for head in np.split(np.arange(WIDTH), HEADS):
        scores = dense(params["query"], x)[:, head] @ keys[:, head].T / np.sqrt(len(head))
        if causal:
            scores[np.triu_indices(len(x), 1)] = -np.inf
        weights.append(softmax(scores))
        heads.append(weights[-1] @ values[:, head])
    return norm(params["norm"], x + dense(params["output"], join(*heads))), np.mean(weights, 0)


def feed_forward(params, x):
    return norm(params["norm"], x + dense(params["output"], relu(dense(params["hidden"], x))))


def encoder(params, regions):
    """`[levels, regions, width]`."""
    outputs = [norm(params["projection_norm"], relu(dense(params["projection"], regions)))]
    for layer in (params[f"encoder_{level}"] for level in range(LEVELS)):
        x, _ = attend(layer["self_attention"], outputs[-1], outputs[-1], slots=layer)
        outputs.append(feed_forward(layer["feed_forward"], x))
    return np.array(outputs[1:])


def decoder(params, levels, tokens):
    """The logits, and the last layer's attention over the regions."""
    angles = (1 + np.arange(len(tokens)))[:, None] / 10_000 ** (np.arange(0, WIDTH, 2) / WIDTH)
    x = np.float64(params["embed"]["embedding"][tokens])
    x[:, 0::2] += np.sin(angles)
    x[:, 1::2] += np.cos(angles)
    for layer in (params["decoder_0"], params["decoder_1"]):
        y, _ = attend(layer["self_attention"], x, x, causal=True)
        read, weights = zip(*(attend(layer["cross_attention"], y, e) for e in levels), strict=True)
        z = sum(sigmoid(dense(layer[f"gate_{n}"], join(y, c))) * c for n, c in enumerate(read))
        x = feed_forward(layer["feed_forward"], z / np.sqrt(LEVELS))
    return x @ params["logits"]["kernel"], np.mean(weights, 0)


def group_attention(params, target, neighbour):
    """A and R̃ of each level, in a group of two."""
    attention, similarity = [], []
    for level in range(LEVELS):
        own = params[f"group_memory_attention_{level}"]
        best = np.array([max(cosine(a, b) for b in neighbour[level]) for a in target[level]])
        attention.append(own["omega"] * softmax(-best) + own["b"])
        similarity.append(best)
    return np.array(attention), np.array(similarity)


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
def test_captioner_follows_the_paper_and_ignores_padding(grouped):
    model = MeshedMemoryCaptioner(9, WIDTH, HEADS, 12, LEVELS, 2, 0.1, grouped, SLOTS)
    features, counts = normal(4, 1, 2, 2, 7), np.array([4, 2, 3, 1])
    inputs = Inputs(features, (np.arange(4) < counts[:, None]).reshape(4, 1, 2, 2), group_size=2)
    tokens = np.random.default_rng(0).integers(9, size=(4, 2, 5))

    def forward(model):
        encoding = model.encode(inputs)
        words = model.loss_inputs("memory_classification", encoding, tokens)
        return encoding.attention, model.decode(encoding, tokens), words

    params = random_params(model, method=forward)
    apply = jax.jit(lambda params: model.apply({"params": params}, method=forward))
    attention, decoded, words = jax.device_get(apply(params))
    memories = [encoder(params, f.reshape(4, 7)[:n]) for f, n in zip(features, counts, strict=True)]
    for photo, levels in enumerate(memories):
        padding = (0, 4 - counts[photo])
        if grouped:
            a, r = group_attention(params, levels, memories[photo ^ 1])
            levels = a[..., None] * levels
            assert_close(attention["distinctive"][photo], np.pad(a.mean(0), padding))
            assert_close(attention["similarity"][photo, 1 - photo % 2], np.pad(r.mean(0), padding))
        assert_close(words[photo], dense(params["classifier"]["logits"], levels.mean((0, 1))))
        for caption in range(2):
            logits, regions = decoder(params, levels, tokens[photo, caption])
            assert_close(decoded.logits[photo, caption], logits)
            assert_close(
                decoded.attention["regions"][photo, caption], np.pad(regions, ((0, 0), padding))
            )


def test_every_omega_and_b_is_clipped_at_zero_and_nothing_else_is():
    names = [f"group_memory_attention_{level}" for level in range(LEVELS)]
    other = {"projection": {"bias": -1.0}}
    params = {name: {"omega": -2.0, "b": -1.0} for name in names} | other
    clipped = MeshedMemoryCaptioner(5, group_attention=True).constrain(params)
    assert clipped == {name: {"omega": 0, "b": 0} for name in names} | other
