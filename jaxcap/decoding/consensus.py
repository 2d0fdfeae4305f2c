"""A photo's plain caption: the candidate that the others agree with, and the model finds likely."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxcap.text.tokenizer import words_of

_FUNCTION_WORDS = """
    a an the is are has have it its his her their there that
    and as at by for from in of on to while with
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
RULED_OUT = 1e4  # More than the merits of any two candidates differ by otherwise.
_FUNCTION_WEIGHT = 0.2  # Every caption has them, so agreeing on one says little.
_LENGTH_POWER = 0.15  # The safest caption says next to nothing.
_TINY = np.finfo(float).tiny


class Sentence(NamedTuple):
    text: str
    probability: float
    is_cut: bool = False  # It reached `decode.max_length`.


def plain_caption(candidates: Sequence[Sentence]) -> Sentence:
    return candidates[int(merits(candidates).argmax())] if candidates[1:] else candidates[0]


def merits(candidates: Sequence[Sentence]) -> np.ndarray:
    """The logarithm of agreement · probability^(1/words) · words^0.15, relative to the best.

    Agreement alone favours a jumble of common words, which the model finds unlikely. A candidate
    that was cut off is ruled out.
    """
    captions = [words_of(each.text) for each in candidates]
    lengths = np.maximum([len(words) for words in captions], 1)
    per_word = np.fmax([each.probability for each in candidates], _TINY) ** (1 / lengths)
    merit = np.log(agreement(captions) * per_word * lengths**_LENGTH_POWER + _TINY)
    merit -= RULED_OUT * np.array([each.is_cut for each in candidates])
    return merit - merit.max()


def agreement(captions: Sequence[Sequence[str]]) -> np.ndarray:
    """Each caption's overlap with all in words and pairs of words, as CIDEr-D without a corpus."""
    overlaps = np.zeros(len(captions))
    for order in (1, 2):
        counts = [
            collections.Counter(zip(*(words[start:] for start in range(order)), strict=False))
            for words in captions
        ]
        grams = sorted(set().union(*counts))
        weights = [_FUNCTION_WEIGHT if FUNCTION_WORDS.issuperset(g) else 1.0 for g in grams]
        vectors = np.array([[own[gram] for gram in grams] for own in counts]) * weights
        norms = np.maximum(np.linalg.norm(vectors, axis=1), 1e-9)
        clipped = (np.minimum(vectors[:, None], vectors) * vectors).sum(-1)
        overlaps += (clipped / np.outer(norms, norms)).mean(1)
    return overlaps
