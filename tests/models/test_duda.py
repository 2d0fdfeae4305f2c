"""DUDA against NumPy, one pair at a time."""

import jax
import numpy as np

from jaxcap import load_config, losses
from jaxcap.config.registry import build_model
from jaxcap.models import CycleConsistency, DUDAEncoder
from tests.reference import assert_close, dense, join, normal, random_params, relu, sigmoid


def with_coordinates(image):
    rows, columns, _ = image.shape
    places = [
        [(2 * x / columns - 1, 2 * y / rows - 1) for x in range(columns)] for y in range(rows)
    ]
    return join(image, places)


def attention(params, image, difference):
    kernel = np.vstack([params["own"]["kernel"], params["difference"]["kernel"]])
    groups = np.split(join(image, difference) @ kernel + params["own"]["bias"], 32, axis=-1)
    hidden = join(*((group - group.mean()) / np.sqrt(group.var() + 1e-5) for group in groups))
    hidden = hidden * params["norm"]["scale"] + params["norm"]["bias"]
    return sigmoid(dense(params["gate"], relu(hidden)))


def test_encoder_is_dual_attention():
    module, before, after = DUDAEncoder(64), normal(2, 3, 4, 7), normal(2, 3, 4, 7, seed=1)
    params = random_params(module, before, after)
    change = jax.jit(module.apply)({"params": params}, before, after)
    for pair in range(2):
        images = np.array([with_coordinates(before[pair]), with_coordinates(after[pair])])
        gates = np.array([attention(params, image, images[1] - images[0]) for image in images])
        l_bef, l_aft = (gates * images).sum((1, 2))
        assert_close(change.gates[pair], gates[..., 0])
        assert_close(change.vectors[pair], np.array([l_bef, l_aft - l_bef, l_aft]))
        assert_close(change.before[pair], l_bef)
        assert_close(change.after[pair], l_aft)


def test_full_size_sums_start_small_enough_for_the_speaker_and_the_cycle_loss():
    # A part that all positions share, as in real images, grows fastest in a sum.
    before, after = normal(2, 4, 14, 14, 1024) + 0.3 * normal(2, 4, 1, 1, 1024, seed=1)

    @jax.jit
    def start(key, before, after, words):
        change, _ = DUDAEncoder().init_with_output(key, before, after)
        inputs = (change.before, words, np.ones((4, 3), bool))
        (predicted, _), _ = CycleConsistency().init_with_output(key, *inputs)
        return change.vectors.std(), losses.cycle_loss(predicted, change.after).mean()

    spread, cycle = start(jax.random.key(0, impl="unsafe_rbg"), before, after, normal(4, 3, 300))
    assert 0.1 < spread < 3
    assert 0.001 * cycle < np.log(76)  # The cross-entropy at chance on CLEVR-Change's words.


def test_a_config_gives_duda_its_own_speaker_and_leaves_vaccs():
    duda, vacc = (build_model(load_config(f"clevr_dc/{m}").model, 9) for m in ("duda", "vacc"))
    assert (duda.dropout, duda.encoder.dropout, duda.embedding_relu) == (0.5, 0.5, True)
    assert (vacc.dropout, vacc.embedding_relu) == (0, False)
