"""The rule on a model that would like to recite a script, and on one that babbles."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcap.decoding import greedy_search
from jaxcap.decoding.plain_sentence import PlainSentence
from jaxcap.text.alt_text import completed
from jaxcap.text.tokenizing import SpecialIds
from tests.reference import normal

SPECIAL, LENGTH = SpecialIds(0, 1, 2), 10
WORDS = ["A", "In", "It", "dog", "runs", "in", "photo", "of", "St", "Louis", '"']
PIECES = ["", "", "", *(f" {word}" for word in WORDS), *' 35.!"\n']
RULE = PlainSentence.of(PIECES, SPECIAL.end)


@jax.jit
def search(rule, logits):
    def step(cache, _, position):
        return logits[position][None, None], cache

    return greedy_search(*rule.wrap(step, jnp.zeros((1, 1))), LENGTH, special=SPECIAL).tokens[0, 0]


def written(logits):
    return "".join(PIECES[token] for token in search(RULE, np.float32(logits)).tolist()).strip()


def recited(script):
    """Where its script is barred, it says "dog"."""
    ids = [PIECES.index(piece) for piece in script.split("|")]
    ids += [SPECIAL.end] * (LENGTH + 1 - len(ids))
    return written(20 * np.eye(len(PIECES))[ids] + 5 * (np.array(PIECES) == " dog"))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (" A| dog| runs|.| It| runs|.", "A dog runs."),
        (" A| dog| runs|!| It| runs", "A dog runs!"),
        (" A| dog| runs|\n| It| runs", "A dog runs"),
        (' A| dog| "|3|.|"| It| runs', 'A dog "3."'),
        (" A| dog| runs| |3|.|5| in|.| It", "A dog runs 3.5 in."),
        (" A| dog| in| St|.| Louis|.| It", "A dog in St. Louis."),
        (" In| dog| runs|.", "A dog runs."),
        (" A| photo| runs|.", "A dog runs."),
    ],
)
def test_a_script_is_kept_to_one_plain_sentence(script, expected):
    assert recited(script) == expected


def test_a_model_that_would_stop_at_once_writes_some_words():
    assert len(recited(".").split()) >= 2


def test_whatever_a_model_likes_it_writes_one_sentence_on_one_line():
    for seed in range(100):
        text = completed(written(3 * normal(LENGTH + 1, len(PIECES), seed=seed)), is_cut=False)
        assert re.fullmatch(r'A.*[.!]"*', text), text
        assert not re.search(r'(dog|runs|Louis)[.!]"* ', text), text
