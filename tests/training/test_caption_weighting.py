"""CIDErBtwCap's weights, loss and reward, against pycocoevalcap's CIDEr of single references."""

import dataclasses

import numpy as np
import pytest
from pycocoevalcap.cider.cider_scorer import CiderScorer

from jaxcap import InputError, load_config
from jaxcap.batches import caption_weights as weighting
from jaxcap.batches.sampler import Sampler
from jaxcap.config.validation import check_config
from jaxcap.datasets import Example
from jaxcap.features.grids import Features
from jaxcap.features.split import Split
from jaxcap.text.vocabulary import PAD, Vocabulary, padded_captions
from jaxcap.training.self_critical import CiderReward
from tests.reference import assert_close, normal
from tests.training.test_step import forward, gdiscap, gradients_and_metrics, start

REFERENCES = [
    ["a dog runs", "a brown dog in a hat", "the dog runs fast"],
    ["a dog runs on grass", "a black dog"],
    ["the cat runs fast", "a cat in a box"],
    ["two zebras"],
]
SIMILAR = np.array([[1, 2], [0, 3], [0, 1], [2, 1]])
VOCABULARY = Vocabulary.build(text.split() for own in REFERENCES for text in own)


def cider(candidate, reference, end):
    corpus, pair = CiderScorer(), CiderScorer(candidate + end, [reference + end])
    for own in REFERENCES:
        corpus += ("", [text + end for text in own])
    corpus.compute_doc_freq()
    # The number of images counts too, so the pair takes the first one's place.
    corpus.ctest[0], corpus.crefs[0] = pair.ctest[0], pair.crefs[0]
    return corpus.compute_cider()[0]


def cider_btw(candidate, photo, end):
    return np.mean(
        [np.mean([cider(candidate, r, end) for r in REFERENCES[k]]) for k in SIMILAR[photo]]
    )


def weights(photo, end=""):
    v = np.array([cider_btw(text, photo, end) for text in REFERENCES[photo]])
    return 1.5 - 0.5 * v / (v.max() + 1e-8)


def test_each_caption_of_a_batch_carries_its_own_weight(monkeypatch):
    monkeypatch.setattr(weighting, "_PHOTOS_AT_ONCE", 3)
    config = load_config("flickr8k/ciderbtwcap", ["train.batch_size=4"])
    examples = [Example(str(i), "train", ("",), tuple(own)) for i, own in enumerate(REFERENCES)]
    split = Split("train", examples, np.arange(4)[:, None], normal(4, 2))
    features = Features.whole(normal(4, 1, 1, 2))
    sampler = Sampler(config, split, features, VOCABULARY, lambda *_: SIMILAR)
    batch = sampler.load(*next(sampler.choices(0)))
    for photo, captions, found in zip(
        batch.examples, batch.captions, batch.caption_weights, strict=True
    ):
        by_text = dict(zip(map(VOCABULARY.decode, captions), found, strict=True))
        assert_close([by_text[text] for text in REFERENCES[photo]], weights(photo))
    assert weights(0).argmax() == 1
    few_words = Sampler(config, split, features, Vocabulary(["a"]), lambda *_: SIMILAR)
    assert_close(few_words.caption_weights[0], weights(0))


@pytest.mark.slow
def test_cross_entropy_is_weighted_by_caption():
    loss = gdiscap(dropout=0)
    loss = dataclasses.replace(loss, config=type(loss.config)())
    params, batch = start(loss)
    batch = batch._replace(caption_weights=1 + np.abs(normal(*batch.captions.shape[:2])))
    log_p, *_ = forward(loss, params, batch, lambda *_: None)
    chosen = np.take_along_axis(log_p, batch.captions[..., None], -1)[..., 0]
    counted = (batch.captions != PAD) & batch.is_target[:, None, None]
    expected = -(chosen * batch.caption_weights[..., None])[counted].mean()
    assert_close(gradients_and_metrics(loss, params, batch, 1)[1]["loss"], expected)


def test_the_reward_weighs_references_and_subtracts_the_similar_photos():
    texts, photos = [["a cat runs fast", "a dog"], ["a dog in a hat", "a dog runs"]], [2, 0]
    tokens = np.stack(
        [padded_captions([VOCABULARY.encode(t.split()) for t in o], 7) for o in texts]
    )
    expected = [
        [
            np.mean(weights(photo, " eos") * [cider(text, r, " eos") for r in REFERENCES[photo]])
            - 0.4 * cider_btw(text, photo, " eos")
            for text in own
        ]
        for own, photo in zip(texts, photos, strict=True)
    ]
    reward = CiderReward(REFERENCES, VOCABULARY, SIMILAR, weighting=0.5, penalty=0.4)
    assert_close(reward(tokens, np.array(photos)), expected)


@pytest.mark.parametrize(
    ("name", "override", "message"),
    [
        ("quickstart", "train.caption_weighting=0.5", "caption photos, not vacc"),
        ("flickr8k/vsepp", "train.caption_weighting=0.5", "caption photos, not vsepp"),
        ("flickr8k/transformer", "train.similarity_penalty=0.4", "part of a reward"),
    ],
)
def test_keys_that_would_do_nothing_are_refused(name, override, message):
    with pytest.raises(InputError, match=message):
        check_config(load_config(name, [override]), devices=1)
