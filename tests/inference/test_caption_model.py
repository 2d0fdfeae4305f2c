import io
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import struct
from PIL import Image

from jaxcap import load_run
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.text.vocabulary import START, padded_captions
from tests.reference import softmax


@pytest.fixture
def pair(change_run):
    return [change_run.path.parent / "data" / side / "0.png" for side in ("bef", "aft")]


def test_an_image_may_be_a_path_a_pillow_image_an_array_or_bytes(change_run, pair):
    (expected,) = change_run.caption(*pair)
    assert expected.caption == "the cube turned red"
    for form in (Image.open, lambda file: np.asarray(Image.open(file)), lambda f: f.read_bytes()):
        (found,) = change_run.caption(*map(form, pair))
        assert (found.caption, found.probability) == (expected.caption, expected.probability)
    figure = change_run.figure(*(Image.open(io.BytesIO(file.read_bytes())) for file in pair))
    shown = [image.get_array().shape for axes in figure.axes for image in axes.images]
    assert (24, 36, 3) in shown


def test_a_captions_probability_is_the_product_over_its_words(change_run, pair):
    model = change_run.model
    (caption,) = model.caption(*pair)
    (tokens,) = padded_captions([model.tokenizer.tokenize(caption.caption)], 5)
    features, groups, _ = model.read(pair)

    @jax.jit
    def logits(params):
        encoding = model.encode_targets(params, features.take(groups))
        previous = np.array([[[START, *tokens[:-1]]]])
        return model.module.apply({"params": params}, encoding, previous, method="decode").logits

    words = softmax(np.float64(logits(model.params)[0, 0]))[np.arange(5), tokens]
    assert caption.probability == pytest.approx(words.prod(), rel=1e-4)


def test_another_number_of_photos_is_not_compiled_again(group_run, monkeypatch):
    traces, generate = [], CaptionModel._generate
    monkeypatch.setattr(CaptionModel, "_generate", lambda *a: traces.append(1) or generate(*a))
    run, photos = load_run(group_run.path), sorted(group_run.path.parent.glob("data/images/*"))
    assert [len(run.caption(*photos[:count])) for count in (3, 5, 11, 16)] == [3, 5, 11, 16]
    assert len(traces) == 1


class Never(struct.PyTreeNode):
    word: Any
    neighbours = 0

    def wrap(self, step, cache, groups, params):
        def without_the_word(*arguments):
            logits, cache = step(*arguments)
            return logits.at[..., self.word].set(-jnp.inf), cache

        return without_the_word, cache


def test_a_rule_for_choosing_words_wraps_the_search(change_run, pair):
    own = change_run.model
    rule = Never(np.int32(own.tokenizer.tokenize("red")[0]))
    model = CaptionModel(own.config, own.tokenizer, own.statistics, own.params, rules=[rule])
    assert "red" not in model.caption(*pair)[0].caption.split()
