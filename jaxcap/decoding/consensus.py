"""Choosing among a photo's candidate captions: by their consensus, and against its look-alikes'.

What many of a photo's candidates say is likely to be true, and what few of its look-alikes' say
sets it apart. So contrast needs no further pass through the model, and no other model.
"""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxcap.text.things import things_in
from jaxcap.text.tokenizer import words_of

_FUNCTION_WORDS = """
    a an the is are has have it its his her their there that
    and as at by for from in of on to while with
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())
_VAGUE_WORDS = {"background", "color", "colored", "colour", "image", "some", "something", "surface"}
_COUNTS = {"pair", "two", "three", "four", "several"}  # The model often miscounts.
_FUNCTION_WEIGHT = 0.2  # Every caption has them, so agreeing on one says little.
_LENGTH_POWER = 0.15  # The safest caption says next to nothing.
_FULL_STRENGTH = 10.0
# These two follow how often a word proved distinctive in Flickr8k's validation references.
_SUPPORT_POWER, _RATE_FLOOR = 0.7, 0.03
_LONE_WORD_COST = 0.16
_LEAST_LIKENESS = 0.15
_RULED_OUT = 1e3

Rates = dict[str, float]  # The share of a photo's candidates that have each content word.


class Sentence(NamedTuple):
    text: str
    probability: float
    is_cut: bool = False  # It reached `decode.max_length`.


def choose(
    candidates: Sequence[Sequence[Sentence]], neighbours: np.ndarray, distinctiveness: float
) -> list[Sentence]:
    """One of each photo's `candidates`, given the places `[N, ?]` of its most similar photos.

    With any `distinctiveness`, look-alikes get different captions where they have plausible ones.
    """
    if not distinctiveness:
        return [own[int(np.argmax(agreement(own)))] if own[1:] else own[0] for own in candidates]
    # Copies have the same candidates. The first stands for all, and none is a rival of another.
    firsts: dict[tuple[str, ...], int] = {}
    original = [
        firsts.setdefault(tuple(each.text for each in own), place)
        for place, own in enumerate(candidates)
    ]
    rates = {photo: word_rates(candidates[photo]) for photo in firsts.values()}
    merits, rivals = {}, collections.defaultdict(set)
    for photo in rates:
        near = {original[other] for other in neighbours[photo]} - {photo}
        alike = [other for other in sorted(near) if _are_alike(rates[photo], rates[other])]
        merits[photo] = agreement(own := candidates[photo])
        if alike:
            gains = distinction(own, rates[photo], [rates[other] for other in alike])
            plain = own[int(merits[photo].argmax())]
            is_doubtful = _adds_a_guess(own, rates[photo], plain) | _displaces_subject(own, plain)
            merits[photo] += _FULL_STRENGTH * distinctiveness**2 * gains - _RULED_OUT * is_doubtful
        for other in alike:
            rivals[photo].add(other)
            rivals[other].add(photo)

    chosen: dict[int, Sentence] = {}
    for photo in sorted(merits, key=lambda photo: (-merits[photo].max(), candidates[photo])):
        taken = [words_of(chosen[other].text) for other in rivals[photo] if other in chosen]
        is_taken = [words_of(each.text) in taken for each in candidates[photo]]
        best = np.argmax(merits[photo] - _RULED_OUT / 2 * np.array(is_taken))
        chosen[photo] = candidates[photo][int(best)]
    return [chosen[photo] for photo in original]


def agreement(candidates: Sequence[Sentence]) -> np.ndarray:
    """Each candidate's overlap with all of them in words and pairs of words, with the best at 1.

    This is CIDEr-D without a corpus. A candidate that was cut off comes last.
    """
    captions = [words_of(each.text) for each in candidates]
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
    overlaps *= np.array([len(words) for words in captions]) ** _LENGTH_POWER
    are_cut = np.array([each.is_cut for each in candidates])
    return overlaps / max(overlaps.max(), 1e-9) - _RULED_OUT * are_cut


def word_rates(candidates: Sequence[Sentence]) -> Rates:
    counts = collections.Counter(word for each in candidates for word in _content(each))
    return {word: count / len(candidates) for word, count in counts.items()}


def distinction(candidates: Sequence[Sentence], own: Rates, others: Sequence[Rates]) -> np.ndarray:
    """For each candidate, the sum over its words of support^0.7 / √(1 + elsewhere / 0.03).

    The support is the word's rate among the other candidates, and elsewhere is the sum of its
    rates in the look-alikes. A word that only one candidate has is often invented, so it costs
    instead.
    """
    count, gains = len(candidates), {}
    for word, rate in own.items():
        support = (round(rate * count) - 1) / max(count - 1, 1)
        elsewhere = sum(other.get(word, 0) for other in others)
        gain = support**_SUPPORT_POWER / (1 + elsewhere / _RATE_FLOOR) ** 0.5
        gains[word] = gain * (word not in _VAGUE_WORDS) if support else -_LONE_WORD_COST
    return np.array([sum(gains[word] for word in _content(each)) for each in candidates])


def likeness(first: Rates, second: Rates) -> float:
    """The cosine of two photos' word rates."""
    norms = np.linalg.norm(list(first.values())) * np.linalg.norm(list(second.values()))
    return sum(rate * second.get(word, 0) for word, rate in first.items()) / max(float(norms), 1e-9)


def _adds_a_guess(candidates: Sequence[Sentence], rates: Rates, plain: Sentence) -> np.ndarray:
    """Whether each adds too much to `plain` that the other candidates do not confirm."""
    safe = {*_content(plain), *_VAGUE_WORDS}

    def is_a_guess(added: set[str]) -> bool:
        confirmations = [round(rates[word] * len(candidates)) - 1 for word in added]
        miscounts = any(rates[word] < 0.5 for word in added & _COUNTS)
        return 0 in confirmations or confirmations.count(1) > 1 or miscounts

    return np.array([is_a_guess(set(_content(each)) - safe) for each in candidates])


def _displaces_subject(candidates: Sequence[Sentence], plain: Sentence) -> np.ndarray:
    """Whether each puts something before the `plain` subject, as "A woman wearing" does a shirt.

    Such a subject is rare among look-alikes because it is usually invented.
    """
    usual = _subject(plain)
    return np.array([usual in words_of(e.text) and _subject(e) != usual for e in candidates])


def _subject(sentence: Sentence) -> str | None:
    return next((thing.noun for thing in things_in(sentence.text)), None)


def _are_alike(first: Rates, second: Rates) -> bool:
    return likeness(first, second) >= _LEAST_LIKENESS


def _content(sentence: Sentence) -> list[str]:
    return sorted(set(words_of(sentence.text)) - FUNCTION_WORDS)
