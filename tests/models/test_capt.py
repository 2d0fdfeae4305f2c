"""DUDA's four baselines against NumPy, one pair at a time."""

import jax
import numpy as np
import pytest

from jaxcap.models import Inputs
from jaxcap.models.change import capt
from tests.models.test_duda import attention, with_coordinates
from tests.reference import (
    assert_close,
    conv,
    dense,
    join,
    layer_norm,
    normal,
    random_params,
    relu,
    sigmoid,
    windows,
)

TOKENS = np.array([[[1, 4, 5], [1, 6, 4]], [[1, 5, 5], [1, 4, 6]]])


def run(model, inputs, *, train=False):
    """Random parameters, and with them the encoding and the logits of `TOKENS`."""

    def forward(model):
        encoding = model.encode(inputs, train=train)
        return encoding, model.decode(encoding, TOKENS, train=train).logits

    params = random_params(model, method=forward)
    return params, *jax.jit(lambda p: model.apply({"params": p}, method=forward))(params)


def plain_lstm(params, vector, tokens):
    total, weights = relu(dense(params["total"], vector)), params["lstm"]
    cell = output = np.zeros_like(total)
    for token in tokens:
        seen = join(total, relu(params["embed"]["embedding"][token]))
        i, f, g, o = (
            dense(weights[f"i{n}"], seen) + dense(weights[f"h{n}"], output) for n in "ifgo"
        )
        cell = sigmoid(f) * cell + sigmoid(i) * np.tanh(g)
        yield (output := sigmoid(o) * np.tanh(cell))


def in_cells(maps, rows, columns):
    """Enlarged until every cell is a whole block."""
    large = np.float64(maps).repeat(rows, axis=0).repeat(columns, axis=1)
    return large.reshape(rows, len(maps), columns, maps.shape[1], -1).mean((1, 3))


def group_norm(params, hidden):
    groups = np.split(hidden, 32, axis=-1)
    standard = join(*((group - group.mean()) / np.sqrt(group.var() + 1e-5) for group in groups))
    return standard * params["scale"] + params["bias"]


def convolved(params, before, after, difference):
    hidden = relu(dense(params["first"], with_coordinates(join(before, after, difference))))
    pooled = windows(hidden, 2, 2, (0, 1), fill=-np.inf).max((2, 3))
    return layer_norm(params["norm"], conv(params["second"], pooled).max((0, 1)))


def pix_diff(params, before, after, pixels):
    return convolved(params, before, after, in_cells(pixels[1] - pixels[0], 3, 4) / 0.225)


def rep_diff(params, before, after, pixels):
    return convolved(params, before, after, after - before)


def pooled_by(gates, before, after):
    images = np.array([with_coordinates(before), with_coordinates(after)])
    l_bef, l_aft = (gates * images).sum((1, 2))
    return join(l_bef, l_aft - l_bef, l_aft)


def att(params, before, after, pixels):
    own = params["encoder"]
    hidden = dense(own["both"], with_coordinates(join(before, after, after - before)))
    gate = sigmoid(dense(own["gate"], relu(group_norm(own["norm"], hidden))))
    return pooled_by(gate, before, after)


def dual_att(params, before, after, pixels):
    images = with_coordinates(before), with_coordinates(after)
    gates = [attention(params["encoder"], image, images[1] - images[0]) for image in images]
    return pooled_by(np.array(gates), before, after)


@pytest.mark.parametrize(
    ("kind", "encoder"),
    [
        (capt.PixDiffCaptioner, pix_diff),
        (capt.RepDiffCaptioner, rep_diff),
        (capt.AttCaptioner, att),
        (capt.DualAttCaptioner, dual_att),
    ],
)
def test_a_plain_lstm_reads_the_baselines_vector(kind, encoder):
    features, pixels = normal(2, 2, 3, 4, 5), sigmoid(normal(2, 2, 8, 10, 3))
    inputs = Inputs(features, np.ones(features.shape[:-1], bool), extras={"pixels": pixels})
    params, encoding, logits = run(kind(7, width=6, embedding_size=4, gate_channels=64), inputs)
    for pair in range(2):
        vector = encoder(params, *features[pair], pixels[pair])
        assert_close(encoding.memory[pair], vector)
        outputs = [list(plain_lstm(params["speaker"], vector, own)) for own in TOKENS[pair]]
        assert_close(logits[pair], dense(params["logits"], outputs))
