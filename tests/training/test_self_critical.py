"""Self-critical training: the reward, the loss, and the candidates."""

import dataclasses
import itertools

import jax
import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from jaxcap import load_config
from jaxcap.batches.sampler import Sampler
from jaxcap.datasets import Example
from jaxcap.devices import parallel
from jaxcap.features.grids import Features
from jaxcap.features.split import Split
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.text.verbatim import split_verbatim
from jaxcap.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary, padded_captions
from jaxcap.training.optimizer import make_optimizer
from jaxcap.training.self_critical import (
    CiderReward,
    Rewarded,
    SelfCriticalLoss,
    SelfCriticalObjective,
)
from jaxcap.training.step import TrainState, make_train_step
from tests.reference import assert_close, normal, softmax
from tests.training.test_step import (
    CHANNELS,
    STATISTICS,
    forward,
    gdiscap,
    gradients_and_metrics,
    skip_unless_eight_devices,
    start,
)

pytestmark = pytest.mark.slow

REFERENCES = [
    ["A dog runs with a ball.", "a brown dog runs"],
    ["a cat sleeps with a toy", "the cat sleeps"],
    ["two zebras", " "],
]


def test_the_reward_is_pycocoevalcaps_cider_with_the_end_as_a_word():
    vocabulary = Vocabulary(["a", "dog", "runs", "with", "cat", "sleeps"])
    texts = ["a dog runs with a", "a cat sleeps", "a cat"]
    tokens = padded_captions([vocabulary.encode(text.split()) for text in texts], 5)
    assert END not in tokens[0]
    references = {
        i: [text.lower().strip(".") + " eos" for text in each if text.strip()]
        for i, each in enumerate(REFERENCES)
    }
    candidates = {0: [texts[0]], 1: [texts[1] + " eos"], 2: [texts[2] + " eos"]}
    _, expected = Cider().compute_score(references, candidates)
    reward = CiderReward(REFERENCES, vocabulary)
    assert_close(reward(tokens[:, None], np.arange(3))[:, 0], expected)
    assert_close(reward(tokens[1:2, None], np.array([1]))[0], expected[1:2])


def test_a_verbatim_caption_earns_what_its_plain_form_does():
    captions = [split_verbatim("A dog runs."), ["a", "dog", "runs"]]
    vocabulary = Vocabulary.build(captions)
    tokens = padded_captions([vocabulary.encode(caption) for caption in captions], 6)
    ((verbatim, plain),) = CiderReward(REFERENCES, vocabulary)(tokens[None], np.array([0]))
    assert verbatim == plain > 1


def test_the_loss_follows_equations_9_and_14_on_any_number_of_devices():
    skip_unless_eight_devices()
    likelihood = gdiscap(dropout=0.5)
    loss = SelfCriticalLoss(likelihood.model, likelihood.config, STATISTICS, 3, temperature=0.5)
    params, batch = start(likelihood)
    candidates, rewards = batch.captions[::-1], np.abs(normal(24, 2))
    rewarded = Rewarded(batch, candidates, rewards, baselines=np.abs(normal(24, 1, seed=1)))

    log_p, *_ = forward(loss, params, batch._replace(captions=candidates), lambda *_: None)
    log_p[..., [PAD, START, UNKNOWN]] = log_p[..., 0, END] = -1e4
    log_p = np.log(softmax(np.float64(log_p) / 0.5) + 1e-300)
    chosen = np.take_along_axis(log_p, candidates[..., None], -1)[..., 0] * (candidates != PAD)
    surrogate = (-(rewards - rewarded.baselines) * chosen.sum(-1))[batch.is_target].mean()
    one, eight = (gradients_and_metrics(loss, params, rewarded, devices) for devices in (1, 8))
    assert_close(one[1]["self_critical"], surrogate)
    assert_close(one[1]["loss"], surrogate + (0.25 + 0.25) * rewards[batch.is_target].mean())
    jax.tree.map(lambda a, b: assert_close(a, b, 1e-5), one, eight)


def make_objective(name, overrides):
    """Six photos, each of which is described by its own two words."""
    sizes = ["width=16", "heads=2", "mlp_width=16", "encoder_layers=1", "decoder_layers=1"]
    config = load_config(name, [*(f"model.{size}" for size in sizes), *overrides])
    train = dataclasses.replace(
        config.train, batch_size=48, optimizer="adam", learning_rate=4e-3, captions_per_example=4
    )
    data = dataclasses.replace(config.data, max_caption_length=3)
    config = dataclasses.replace(config, train=train, data=data)
    texts = ["red dog", "red cat", "red cow", "tan dog", "tan cat", "tan cow"]
    examples = [Example(text, "train", ("",), (text,)) for text in texts]
    vocabulary, values = Vocabulary.build(map(str.split, texts)), normal(6, 1, 2, CHANNELS)
    split = Split("train", examples, np.arange(6)[:, None], values.mean((1, 2)))
    sampler = Sampler(config, split, Features.whole(4 * values), vocabulary)
    objective = SelfCriticalObjective(CaptionModel(config, vocabulary, STATISTICS), sampler, None)
    return config, objective, (sampler.load(*choice) for choice in sampler.choices(0))


@pytest.mark.parametrize(
    ("name", "candidates", "baseline"),
    [
        ("flickr8k/transformer_scst", "sample", "greedy"),
        ("flickr8k/gdiscap_scst", "sample", "mean"),
        ("flickr8k/m2_scst", "beam", "mean"),
        ("flickr8k/m2_gdiscap_scst", "beam", "greedy"),
    ],
)
def test_rewards_overfit_a_tiny_set(name, candidates, baseline, monkeypatch):
    monkeypatch.setattr(parallel, "device_count", lambda: 1)
    overrides = [
        f"train.candidates={candidates}",
        f"train.baseline={baseline}",
        "decode.temperature=1",
    ]
    config, objective, batches = make_objective(name, overrides)
    optimizer, params = make_optimizer(config.train), objective.init(jax.random.key(0))
    train_step = make_train_step(objective.loss, optimizer, jax.random.key(1), devices=1)
    state = parallel.replicate(TrainState(np.int32(0), params, jax.jit(optimizer.init)(params)), 1)
    # A first stage that teaches the language, from captions of the wrong photos.
    rng, ones = np.random.default_rng(0), np.ones((48, 4), np.float32)
    for batch in itertools.islice(batches, 40):
        captions = np.pad(
            batch.captions[rng.integers(48, size=(48, 4)), 0], [(0, 0), (0, 0), (0, 1)]
        )
        state, _ = train_step(state, Rewarded(batch, captions, ones, 0 * ones[:, :1]))

    first = []
    for step in range(150):
        rewarded = objective.complete(state.params, next(batches), step)
        state, _ = train_step(state, rewarded)
        first.append(rewarded.rewards[:, 0].mean())
    # Two words and the end token hold three of CIDEr's four orders.
    assert first[0] < 4
    assert_close(max(first[-5:]), 7.5)


def test_samples_follow_the_step_and_not_the_devices(monkeypatch):
    skip_unless_eight_devices()

    def candidates(devices):
        monkeypatch.setattr(parallel, "device_count", lambda: devices)
        _, objective, batches = make_objective("flickr8k/gdiscap_scst", ["train.candidates=sample"])
        params, batch = objective.init(jax.random.key(0)), next(batches)
        return [objective.complete(params, batch, step).candidates for step in (0, 1)]

    first, second = candidates(devices=1)
    np.testing.assert_equal(candidates(devices=8), [first, second])
    assert (first != second).any()
    is_cut = (first[..., :3] != END).all(-1)
    assert is_cut.any()
    assert (first[is_cut][:, 3] == PAD).all()
