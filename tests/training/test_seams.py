"""What a user's own file can add to training: terms, rewards, extras, tokenizers, frozen parts."""

import dataclasses
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap import InputError, load_config
from jaxcap.batches.sampler import Sampler
from jaxcap.config import LossConfig, dump_config
from jaxcap.config.validation import check_config
from jaxcap.datasets import Example
from jaxcap.devices import parallel
from jaxcap.features.grids import Features
from jaxcap.features.split import Split
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.losses import term
from jaxcap.models import Captioner, Decoded, Encoding
from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.vocabulary import END, FIRST_WORD, PAD, START, UNKNOWN, Vocabulary
from jaxcap.training.captioning import CaptionLoss, CrossEntropyObjective
from jaxcap.training.self_critical import Rewarded, SelfCriticalObjective
from tests.reference import assert_close, normal
from tests.training.test_step import (
    CHANNELS,
    STATISTICS,
    VOCABULARY,
    gradients_and_metrics,
    start,
)

TEXTS = ["red dog", "red cat runs", "tan cow", "tan dog sleeps"]
WORDS = Vocabulary.build(map(str.split, TEXTS))


class Bigram(Captioner):
    """The next token from the last one and the photo's mean."""

    sows: str = ""
    images_per_example = 1
    auxiliary_losses = frozenset({"distinctive_words"})

    def setup(self):
        self.look, self.logits = nn.Dense(16), nn.Dense(self.vocabulary_size)
        self.embed = nn.Embed(self.vocabulary_size, 16)

    def encode(self, inputs, *, train=False):
        seen = self.look(inputs.features.mean((1, 2, 3)))
        if self.sows:
            for half in jnp.split(seen, 2, axis=1):
                self.sow(*self.sows.split("/"), jnp.square(half).sum(1))
        return Encoding({"seen": seen, **inputs.extras}, {})

    def init_cache(self, encoding, count, length):
        return jnp.zeros((len(encoding.memory["seen"]), count))

    def decode(self, encoding, tokens, cache=None, position=0, *, train=False):
        hidden = nn.tanh(self.embed(tokens) + encoding.memory["seen"][:, None, None])
        return Decoded(self.logits(hidden), cache, {})


@term()
def size(outputs, batch):
    return jnp.square(outputs.encoding.memory["seen"]).sum(1)


@term(adaptive=True, feed=lambda outputs, _: outputs.model.embed(outputs.tokens))
def embedded(outputs, batch):
    return jnp.square(outputs.fed).sum(-1)


@term()
def box_area(outputs, batch):
    return outputs.encoding.memory["boxes"].mean((1, 2, 3, 4))


@term()
def unreduced(outputs, batch):
    return outputs.logits


def brevity(candidates, batch):
    lengths = np.array([[len(caption.split()) for caption in own] for own in candidates.captions])
    assert [example.captions[0] for example in candidates.examples] == [
        TEXTS[place] for place in batch.examples
    ]
    return candidates.cider - lengths


def one_for_each_photo(candidates, batch):
    return [1.0] * len(candidates.captions)


def bigram_loss(terms=None, sows="", **weights):
    config = LossConfig(
        terms=terms and terms.replace(":", f"{__name__}:"), own_weights=(*weights.items(),)
    )
    return CaptionLoss(Bigram(VOCABULARY, sows), config, STATISTICS, group_size=2)


def one_step(loss, devices=1):
    return gradients_and_metrics(loss, *start(loss), devices)


def test_a_users_terms_have_a_fixed_or_an_adaptive_weight_and_skip_padding():
    loss = bigram_loss(":size, :embedded", size=0.3, embedded=0.5)
    params, batch = start(loss)
    _, metrics = gradients_and_metrics(loss, params, batch, 1)
    counted = batch.captions[(batch.captions != PAD) & batch.is_target[:, None, None]]
    assert_close(
        metrics["embedded"], np.square(params["embed"]["embedding"][counted]).sum(1).mean()
    )
    assert_close(metrics["loss"], 1.5 * metrics["cross_entropy"] + 0.3 * metrics["size"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sows", "terms", "name", "weight"),
    [
        ("losses/big", None, "losses/big", 1),
        ("losses/big", "big", "big", 0.3),
        ("intermediates/big_loss", "big_loss", "big_loss", 0.3),
    ],
)
def test_a_sown_loss_trains_as_the_same_term_does(sows, terms, name, weight):
    gradients, metrics = one_step(bigram_loss(terms, sows, **({name: weight} if terms else {})))
    expected, as_term = one_step(bigram_loss(":size", size=weight))
    assert_close(metrics[name], as_term["size"])
    jax.tree.map(assert_close, gradients, expected)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (bigram_loss(sows="intermediates/aux_loss"), "set loss.terms=aux_loss"),
        (bigram_loss(sows="aux_loss/balance"), 'sows balance in "aux_loss"'),
        (bigram_loss(sows="aux/balance_loss"), 'sows balance_loss in "aux"'),
        (bigram_loss("absent"), "which the model does not sow"),
        (bigram_loss(":unreduced"), r"unreduced has the shape \(24, 2, 5, 12\)"),
    ],
)
def test_a_loss_that_would_be_dropped_or_misread_is_refused(loss, message):
    with pytest.raises(InputError, match=message):
        one_step(loss)


def test_a_loss_that_flax_would_drop_inside_a_scan_is_refused():
    class Turn(nn.Module):
        def __call__(self, carry, x):
            self.sow("losses", "inner", x.sum())
            return carry, x

    class Scanning(Bigram):
        def setup(self):
            super().setup()
            self.turns = nn.scan(Turn)()

        def encode(self, inputs, *, train=False):
            self.turns((), inputs.features)
            return super().encode(inputs)

    with pytest.raises(InputError, match="sows inner inside a transformation"):
        start(dataclasses.replace(bigram_loss(), model=Scanning(VOCABULARY)))


def test_what_is_stored_beside_the_features_reaches_the_model_by_name():
    boxless = bigram_loss(":box_area")
    params, batch = start(boxless)
    boxes = normal(*batch.features.mask.shape, 4)
    batch = batch._replace(features=batch.features._replace(boxes=boxes))
    _, metrics = gradients_and_metrics(boxless, params, batch, 1)
    assert_close(metrics["box_area"], boxes[batch.is_target].mean())


def test_a_users_term_is_a_key_that_is_stored_and_leaves_with_its_listing(tmp_path):
    listed = f"loss.terms={__name__}:size, balance"
    config = load_config("quickstart", [listed, "loss.size=0.2"])
    assert (config.loss.size, config.loss.balance) == (0.2, 1)
    check_config(config, devices=1)
    (file := tmp_path / "mine.yaml").write_text(dump_config(config))
    assert load_config(file) == config
    assert load_config(file, "loss.terms=null").loss == load_config("quickstart").loss


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["loss.size=1"], "unknown key loss.size"),
        (["loss.terms=big", "loss.bigg=1"], "Did you mean 'loss.big'"),
        (["loss.terms=big", "loss.big=-1"], "must be at least 0"),
        (["loss.terms=cycle"], "the name cycle is taken"),
        (["loss.terms=big,big"], "the name big is taken"),
        (["loss.terms=my.py"], "Write module:function"),
        (["loss.terms=absent:size"], "cannot import absent"),
        ([f"loss.terms={__name__}:brevity"], "no function brevity under @jaxcap.losses.term()"),
        (["train.reward=bleu"], "names no function"),
        ([f"train.reward={__name__}:brevity"], "needs train.objective=self_critical"),
    ],
)
def test_mistakes_in_naming_terms_and_rewards_are_explained(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        check_config(load_config("quickstart", overrides), devices=1)


class Reversed:
    """`WORDS` with its ids in the opposite order, so that a word has the id of its padding."""

    last = len(WORDS) - 1
    special = SpecialIds(last - PAD, last - START, last - END, (last - UNKNOWN,))

    def __len__(self):
        return len(WORDS)

    def tokenize(self, caption):
        return [self.last - token for token in WORDS.tokenize(caption)]

    def decode(self, tokens):
        return WORDS.decode(self.last - token for token in tokens)


@pytest.fixture
def objective_of(monkeypatch):
    monkeypatch.setattr(parallel, "device_count", lambda: 1)

    def make(kind, tokenizer, *overrides):
        sizes = ["data.group_size=2", "train.batch_size=4", "train.captions_per_example=2"]
        own = [f"model.name={__name__}:Bigram", "loss.distinctive_words=0.25"]
        searching = ["train.candidates=beam", "decode.max_length=4"]
        config = load_config("flickr8k/transformer", [*own, *sizes, *searching, *overrides])
        examples, values = (
            [Example(t, "train", ("",), (t,)) for t in TEXTS],
            normal(4, 1, 2, CHANNELS),
        )
        split = Split("train", examples, np.arange(4)[:, None], values.mean((1, 2)))
        sampler = Sampler(config, split, Features.whole(values), tokenizer)
        objective = kind(CaptionModel(config, tokenizer, STATISTICS), sampler, None)
        return objective, sampler.load(*next(sampler.choices(0)))

    return make


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CrossEntropyObjective, SelfCriticalObjective])
def test_a_tokenizer_with_other_ids_trains_alike(kind, objective_of):
    assert Reversed.special.pad >= FIRST_WORD
    (usual, batch), (other, its_batch) = (objective_of(kind, each) for each in (WORDS, Reversed()))
    params = jax.device_get(usual.init(jax.random.key(0)))
    reversed_params = params | {
        "embed": jax.tree.map(lambda x: x[::-1], params["embed"]),
        "logits": jax.tree.map(lambda x: x[..., ::-1], params["logits"]),
    }

    def metrics(objective, params, batch):
        completed = objective.complete(params, batch, 0)
        return gradients_and_metrics(objective.loss, params, completed, 1)[1]

    expected = metrics(usual, params, batch)
    assert expected["distinctive_words"] > 0
    assert expected.get("reward", 1) > 0
    jax.tree.map(assert_close, metrics(other, reversed_params, its_batch), expected)


def test_a_users_reward_takes_the_place_of_cider(objective_of):
    def rewarded(*overrides) -> Rewarded:
        objective, batch = objective_of(SelfCriticalObjective, WORDS, *overrides)
        return objective.complete(objective.init(jax.random.key(0)), batch, 0)

    usual, own = rewarded(), rewarded(f"train.reward={__name__}:brevity")
    assert_close(own.rewards, usual.rewards - (usual.candidates >= FIRST_WORD).sum(-1))
    with pytest.raises(InputError, match=r"each caption, in the shape \(4, 2\)"):
        rewarded(f"train.reward={__name__}:one_for_each_photo")
