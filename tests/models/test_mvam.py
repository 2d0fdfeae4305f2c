"""Our reconstruction of M-VAM against NumPy, one position at a time."""

import jax
import numpy as np
import pytest

from jaxcap.models import MVAMEncoder
from tests.reference import (
    assert_close,
    cosine,
    dense,
    layer_norm,
    normal,
    random_params,
    relu,
    sigmoid,
    softmax,
)


def one_direction(params, own, other):
    """The gates, and the changed, unchanged and difference vectors, of `own [N, D]`."""
    scores = np.array(
        [[params["k"] * cosine(f - f.mean(), g - g.mean()) for g in other] for f in own]
    )
    u = sigmoid(params["w"] * scores.max(1) + params["b"])
    return 1 - u, (1 - u) @ own, u @ own / len(own), (1 - u) @ (own - softmax(scores) @ other)


@pytest.mark.parametrize("cycle_inputs", ["changed", "unchanged"])
def test_encoder_follows_the_reconstruction(cycle_inputs):
    module = MVAMEncoder(width=12, cycle_inputs=cycle_inputs)
    before, after = normal(2, 3, 4, 7), normal(2, 3, 4, 7, seed=1)
    params = random_params(module, before, after) | {"b": np.float32(-2)}
    change = jax.jit(module.apply)({"params": params}, before, after)
    for pair in range(2):
        images = np.array([before[pair], after[pair]]).reshape(2, 12, 7)
        grids = relu(layer_norm(params["projection_norm"], dense(params["projection"], images)))
        both = one_direction(params, *grids), one_direction(params, *grids[::-1])
        gates, changed, unchanged, differences = map(np.array, zip(*both, strict=True))
        vectors = [changed[0], differences[1] - differences[0], changed[1], *unchanged]
        assert_close(change.vectors[pair], np.array(vectors))
        assert_close(change.gates[pair], gates.reshape(2, 3, 4))
        matched = {"changed": changed, "unchanged": unchanged}[cycle_inputs]
        assert_close(np.array([change.before[pair], change.after[pair]]), matched)


def test_untrained_encoder_attends_to_the_change_however_the_view_is_shuffled():
    before = normal(1, 4, 4, 64)
    after = before[:, ::-1, ::-1].copy()
    after[0, 0, 1] = normal(64, seed=1)
    change, _ = jax.jit(MVAMEncoder(width=64).init_with_output)(jax.random.key(0), before, after)
    gates = np.asarray(change.gates[0])
    assert gates[0, 3, 2] > gates[0].sum() / 2
    assert gates[1, 0, 1] > gates[1].sum() / 2
