"""The train step: the total losses, and that the number of devices changes nothing."""

import dataclasses

import jax
import numpy as np
import optax
import pytest

from jaxcap.batches.sampler import Batch
from jaxcap.config import LossConfig, TrainConfig
from jaxcap.features.grids import Features
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models import ChangeCaptioner, Inputs, TransformerCaptioner, VACCEncoder
from jaxcap.text.vocabulary import END, FIRST_WORD, PAD, START
from jaxcap.training.captioning import CaptionLoss
from jaxcap.training.optimizer import learning_rate_schedule
from jaxcap.training.step import TrainState, make_train_step
from tests.reference import assert_close, normal, softmax

pytestmark = pytest.mark.slow

EXAMPLES, VOCABULARY, CHANNELS = 24, 12, 6
FEW_DEVICES = min(2, jax.local_device_count())
STATISTICS = FeatureStatistics(normal(CHANNELS), np.full(CHANNELS, 2, np.float32))


def vacc(dropout):
    encoder = VACCEncoder(8, 2, 4, feature_dropout=dropout)
    model = ChangeCaptioner(VOCABULARY, encoder, width=8, embedding_size=4, dropout=dropout)
    return CaptionLoss(model, LossConfig(cycle=0.3, sparsity=0.02), STATISTICS)


def gdiscap(dropout):
    model = TransformerCaptioner(VOCABULARY, 8, 2, 12, 1, 1, dropout, group_attention=True)
    weights = LossConfig(distinctive_words=0.25, memory_classification=0.25)
    return CaptionLoss(model, weights, STATISTICS, group_size=3)


def start(loss):
    """Parameters, and a batch with captions of unequal lengths and some mere neighbours."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 5, size=(EXAMPLES, 2, 1))
    words = rng.integers(FIRST_WORD, VOCABULARY, size=(EXAMPLES, 2, 5))
    batch = Batch(
        features=Features.whole(
            np.float16(normal(EXAMPLES, loss.model.images_per_example, 2, 3, CHANNELS))
        ),
        captions=np.select([np.arange(5) < lengths, np.arange(5) == lengths], [words, END], PAD),
        word_sets=rng.random((EXAMPLES, VOCABULARY)) < 0.4,
        is_target=rng.random(EXAMPLES) < (0.7 if loss.group_size > 1 else 1),
        examples=np.arange(EXAMPLES),
    )
    return jax.device_get(jax.jit(loss.init)(jax.random.key(0), batch)), batch


def gradients_and_metrics(loss, params, batch, devices):
    # An optimizer that moves nothing, and whose state is the last gradient.
    recorder = optax.chain(optax.trace(decay=0), optax.scale(0))
    step = make_train_step(loss, recorder, jax.random.key(1), devices)
    state, metrics = step(TrainState(np.int32(0), params, recorder.init(params)), batch)
    return jax.device_get((state.optimizer[0].trace, metrics))


def forward(loss, params, batch, extra):
    """Log-probabilities, the encoding and `extra(model, encoding)`, without the trainer's code."""
    features = (np.float32(batch.features.values) - STATISTICS.mean) / STATISTICS.scale
    inputs = Inputs(features, np.ones(features.shape[:-1], bool), loss.group_size)
    previous = np.pad(batch.captions[..., :-1], ((0, 0), (0, 0), (1, 0)), constant_values=START)

    def method(model):
        encoding = model.encode(inputs)
        return model.decode(encoding, previous).logits, encoding, extra(model, encoding)

    apply = jax.jit(lambda params: loss.model.apply({"params": params}, method=method))
    logits, *rest = jax.device_get(apply(params))
    return np.log(softmax(logits)), *rest


def skip_unless_eight_devices():
    if jax.default_backend() != "cpu" and jax.local_device_count() < 8:
        pytest.skip("needs eight devices")
    assert jax.local_device_count() >= 8


def real_tokens(batch):
    places = np.ndindex(batch.captions.shape)
    return [p for p in places if batch.captions[p] != PAD and batch.is_target[p[0]]]


@pytest.mark.parametrize("make_loss", [vacc, gdiscap])
def test_one_device_and_eight_give_the_same_gradients_even_with_dropout(make_loss):
    skip_unless_eight_devices()
    loss = make_loss(dropout=0.2)
    params, batch = start(loss)
    one, eight = (gradients_and_metrics(loss, params, batch, devices) for devices in (1, 8))
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-5), one, eight)
    for module, gradients in one[0].items():
        assert optax.tree.norm(gradients) > 1e-4, module


def test_total_loss_follows_vacc_equation_25():
    loss = vacc(dropout=0)
    params, batch = start(loss)
    log_p, encoding, (predicted, _) = forward(
        loss, params, batch, lambda model, seen: model.predict_after(seen, batch.captions[:, 0])
    )
    cross_entropy = np.mean([-log_p[p][batch.captions[p]] for p in real_tokens(batch)])
    cycle = -np.log(softmax(predicted @ encoding.memory.after.T)).diagonal().mean()
    sparsity = encoding.memory.gates.sum() / EXAMPLES
    _, metrics = gradients_and_metrics(loss, params, batch, FEW_DEVICES)
    assert_close(metrics["loss"], cross_entropy + 0.3 * cycle + 0.02 * sparsity)


def test_total_loss_follows_gdiscap_equation_14():
    loss = gdiscap(dropout=0)
    params, batch = start(loss)
    log_p, _, word_logits = forward(
        loss,
        params,
        batch,
        lambda model, seen: model.classifier(seen.memory.vectors, seen.memory.mask),
    )
    distinctive = []
    for group in batch.word_sets.reshape(-1, 3, VOCABULARY):
        for photo in range(3):
            words = group[photo] & ~np.delete(group, photo, axis=0).any(0)
            distinctive.append([word for word in np.flatnonzero(words) if word >= FIRST_WORD])
    tokens, targets = real_tokens(batch), np.flatnonzero(batch.is_target)
    cross_entropy = np.mean([-log_p[p][batch.captions[p]] for p in tokens])
    word_loss = np.mean([-log_p[p][distinctive[p[0]]].sum() for p in tokens])
    memory_loss = np.mean([-np.log(softmax(word_logits[i]))[distinctive[i]].sum() for i in targets])

    _, metrics = gradients_and_metrics(loss, params, batch, FEW_DEVICES)
    assert_close(metrics["cross_entropy"], cross_entropy)
    assert_close(metrics["distinctive_words"], word_loss)
    assert_close(metrics["memory_classification"], memory_loss)
    assert_close(metrics["loss"], (1 + 0.25 + 0.25) * cross_entropy)


def test_a_loss_with_no_weight_has_no_parameters():
    plain = dataclasses.replace(vacc(dropout=0), config=LossConfig())
    assert set(start(plain)[0]) == {"encoder", "speaker"}


def test_learning_rate_warms_up_then_decays_whatever_the_number_of_steps():
    config = TrainConfig(steps=5, learning_rate=1.0, warmup_steps=3, decay_steps=13)
    rates = [learning_rate_schedule(config)(step) for step in (0, 1, 3, 8, 13, 99)]
    assert_close(rates, [0.25, 0.5, 1, 0.51, 0.02, 0.02])
    assert learning_rate_schedule(TrainConfig(learning_rate=0.5))(0) == 0.5


def test_the_inverse_square_root_decay_is_the_transformers_schedule():
    peak = (512 * 10_000) ** -0.5
    config = TrainConfig(learning_rate=peak, warmup_steps=9_999, decay="inverse_sqrt")
    for step in (1, 5_000, 10_000, 40_000):
        expected = 512**-0.5 * min(step**-0.5, step * 10_000**-1.5)
        assert_close(learning_rate_schedule(config)(step - 1) / expected, 1, 1e-3)


def test_the_attentions_spread_leaves_out_padding():
    params, batch = start(loss := gdiscap(dropout=0))
    # Equal regions get equal attention, whatever the padding gets.
    values = np.broadcast_to(batch.features.values[:, :, :1, :1], batch.features.values.shape)
    mask = np.broadcast_to(np.arange(3) < 2, batch.features.mask.shape)
    keys = jax.random.split(jax.random.key(0), EXAMPLES)
    terms = jax.jit(loss.terms)(params, batch._replace(features=Features(values, mask)), keys)
    assert_close(terms["attention_spread"].total, 0.0)
