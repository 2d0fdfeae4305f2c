"""VSE++ against NumPy written from its paper."""

import jax
import numpy as np
import optax
import pytest

from jaxcap import load_config
from jaxcap.batches.sampler import Batch
from jaxcap.config.registry import build_model
from jaxcap.config.sources import shipped_names
from jaxcap.features.grids import Features
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models.image.vsepp import VSEPP
from jaxcap.text.vocabulary import padded_captions
from jaxcap.training.retrieval import RetrievalLoss
from tests.reference import assert_close, normal
from tests.training.test_step import FEW_DEVICES, gradients_and_metrics, skip_unless_eight_devices


def make_batch(examples, channels=5, length=6):
    rng = np.random.default_rng(0)
    words = [rng.integers(4, 12, size=rng.integers(1, 5)) for _ in examples]
    return Batch(
        features=Features.whole(normal(len(examples), 1, 1, 1, channels)),
        captions=padded_captions(words, length)[:, None],
        word_sets=np.zeros((len(examples), 12), bool),
        is_target=np.ones(len(examples), bool),
        examples=np.array(examples),
    )


def make_loss(model, channels=5):
    return RetrievalLoss(model, FeatureStatistics(np.zeros(channels), np.ones(channels)))


BATCH = make_batch([0, 1, 2, 3, 4, 5, 6, 0])


def test_the_loss_takes_the_hardest_negative_of_another_photo_in_both_directions():
    loss = make_loss(VSEPP(12, width=8, embedding_size=4))
    params = jax.device_get(jax.jit(loss.init)(jax.random.key(0), BATCH))
    means = BATCH.features.values[:, 0, 0, 0]
    photos = means / np.linalg.norm(means, axis=1, keepdims=True) @ params["projection"]["kernel"]
    photos /= np.linalg.norm(photos, axis=1, keepdims=True)
    embed = jax.jit(lambda x: loss.model.apply({"params": params}, x, method="embed_captions"))
    captions = np.asarray(embed(BATCH.captions[:, 0]))
    assert_close(np.linalg.norm(captions, axis=1), np.ones(8))
    assert_close(embed(make_batch(BATCH.examples, length=9).captions[:, 0]), captions)

    s, expected = photos @ captions.T, 0
    for i in range(8):
        others = [j for j in range(8) if BATCH.examples[j] != BATCH.examples[i]]
        expected += max(max(0, 0.2 + s[i, j] - s[i, i]) for j in others)
        expected += max(max(0, 0.2 + s[j, i] - s[i, i]) for j in others)
    assert_close(gradients_and_metrics(loss, params, BATCH, FEW_DEVICES)[1]["loss"], expected / 8)


@pytest.mark.slow
def test_one_device_and_eight_give_the_same_gradients_even_with_dropout():
    loss = make_loss(VSEPP(12, width=8, embedding_size=4, dropout=0.2))
    params = jax.device_get(jax.jit(loss.init)(jax.random.key(0), BATCH))
    skip_unless_eight_devices()
    one, eight = (gradients_and_metrics(loss, params, BATCH, devices) for devices in (1, 8))
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-5), one, eight)
    assert all(optax.tree.norm(gradients) > 1e-4 for gradients in one[0].values())


@pytest.mark.parametrize("name", [name for name in shipped_names() if name.endswith("/vsepp")])
def test_shipped_configs_have_the_right_shapes_at_full_size(name):
    config = load_config(name)
    model, size = build_model(config.model, 10_000), config.train.batch_size
    batch = make_batch(range(size), channels=2048)
    params = jax.eval_shape(make_loss(model, 2048).init, jax.random.key(0), batch)

    def both(model):
        means = batch.features.values[:, 0, 0, 0]
        return model.embed_photos(means), model.embed_captions(batch.captions[:, 0])

    vectors = jax.eval_shape(lambda params: model.apply({"params": params}, method=both), params)
    assert [each.shape for each in vectors] == [(size, model.width)] * 2
