"""DIRL+CCR against NumPy, and the loss that it shares with SlotMatch."""

import jax
import numpy as np
import pytest

from jaxcap import losses
from jaxcap.config import LossConfig
from jaxcap.models import DIRLCaptioner, Inputs
from jaxcap.text.vocabulary import PAD
from jaxcap.training.captioning import CaptionLoss
from tests.reference import (
    assert_close,
    dense,
    join,
    layer_norm,
    normal,
    random_params,
    relu,
    softmax,
)
from tests.training.test_step import (
    STATISTICS,
    VOCABULARY,
    gradients_and_metrics,
    skip_unless_eight_devices,
    start,
)


def attend(params, x, source, mask=True):
    """LN(x + attention), with two heads."""
    parts = dense(params["query"], x), dense(params["key"], source), dense(params["value"], source)
    heads = [
        softmax(np.where(mask, q @ k.T / np.sqrt(q.shape[1]), -np.inf)) @ v
        for q, k, v in zip(*(np.split(part, 2, axis=1) for part in parts), strict=True)
    ]
    return layer_norm(params["norm"], x + dense(params["output"], join(*heads)))


def test_the_model_follows_its_description():
    model = DIRLCaptioner(9, width=8, embedding_size=4, heads=2, decoder_layers=1)
    features, tokens = normal(1, 2, 2, 3, 5), np.array([[[4, 7, 5, PAD]]])

    def forward(model):
        encoding = model.encode(Inputs(features, np.ones(features.shape[:-1], bool)))
        decoded = model.decode(encoding, tokens)
        sides = model.sides(encoding, decoded, tokens)
        return decoded.logits, sides, model.loss_inputs("decorrelation", encoding, tokens)

    p = random_params(model.clone(dropout=0), method=forward)
    logits, sides, projected = jax.jit(lambda p: model.apply({"params": p}, method=forward))(p)

    codes = [join(p["grid"]["columns"][x], p["grid"]["rows"][y]) for y, x in np.ndindex(2, 3)]
    before, after = grids = dense(p["grid"]["projection"], features[0].reshape(2, 6, 5)) + codes
    for layer in p["encoder_0"], p["encoder_1"]:
        before, after = attend(layer, before, after), attend(layer, after, before)
    joined = dense(p["join"], join(grids[0] - before, grids[1] - after))
    memory = relu(layer_norm(p["join_norm"], joined))

    angles = np.arange(4)[:, None] / [1, 1, 100, 100]
    words = p["embed"]["embedding"][tokens[0, 0]] + np.sin(angles + [0, np.pi / 2] * 2)
    x, layer = layer_norm(p["words_norm"], dense(p["words"], words)), p["decoder_0"]
    text = attend(layer["self_attention"], x, x, np.tri(4, dtype=bool))
    seen, mlp = attend(layer["cross_attention"], text, memory), layer["feed_forward"]
    x = layer_norm(mlp["norm"], seen + dense(mlp["output"], relu(dense(mlp["hidden"], seen))))

    assert_close(logits[0, 0], dense(p["logits"], x))
    assert_close(np.concatenate(sides), [text[:3].mean(0), seen[:3].mean(0)])
    assert_close(projected[0], dense(p["projector"], relu(dense(p["projector_hidden"], grids))))


@pytest.mark.parametrize("matching_start", [True, False])
def test_a_matching_start_finds_what_is_new_in_a_turned_view(matching_start):
    before = normal(8, 3, 4, 64)
    after = before[:, ::-1, ::-1].copy()
    after[:, 1, 2] = normal(8, 64, seed=1)
    inputs = Inputs(np.stack([before, after], 1), np.ones((8, 2, 3, 4), bool))
    model = DIRLCaptioner(9, width=64, heads=2, matching_start=matching_start)
    encode = jax.jit(lambda key: model.init_with_output(key, inputs, method="encode")[0])
    strongest = encode(jax.random.key(0)).attention["after"].reshape(8, -1).argmax(1)
    assert (strongest == 1 * 4 + 2).all() == matching_start


def test_decorrelation_follows_the_correlation_matrix():
    before, after = 3 * normal(4, 5, 3) + 2, normal(4, 5, 3, seed=1)
    # The authors divide by n, and standardise with n − 1.
    matrix = np.corrcoef(before.reshape(20, 3).T, after.reshape(20, 3).T)[:3, 3:] * 19 / 20
    diagonal = np.diag(matrix)
    expected = ((diagonal - 1) ** 2).sum() + 0.003 * ((matrix**2).sum() - (diagonal**2).sum())
    assert_close(jax.jit(losses.decorrelation_loss)(before, after), expected)


def test_contrast_is_infonce_on_the_symmetrised_products():
    text, seen = normal(3, 4), normal(3, 4, seed=1)
    logits = (text @ seen.T + seen @ text.T) / 2 / 0.5
    both_ways = DIRLCaptioner.similarity(text, seen), DIRLCaptioner.similarity(seen, text)
    assert_close(losses.contrast_loss(*both_ways, np.arange(3)), -np.log(np.diag(softmax(logits))))


@pytest.mark.slow
def test_one_device_and_eight_give_the_same_gradients_even_with_dropout():
    skip_unless_eight_devices()
    model = DIRLCaptioner(VOCABULARY, 4, 4, 1, 1, 1, dropout=0.2, feature_dropout=0.2)
    loss = CaptionLoss(model, LossConfig(decorrelation=0.3, contrast=0.5), STATISTICS)
    params, batch = start(loss)
    one, eight = (gradients_and_metrics(loss, params, batch, devices) for devices in (1, 8))
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-4), one, eight)
    gradients, terms = one
    assert np.abs(gradients["projector"]["kernel"]).max() > 1e-3
    total = terms["cross_entropy"] + 0.3 * terms["decorrelation"] + 0.5 * terms["contrast"]
    assert terms["loss"] == pytest.approx(total)
