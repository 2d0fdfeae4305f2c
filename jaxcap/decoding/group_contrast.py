"""Choosing among a photo's candidate captions against those of its look-alikes.

What many of a photo's candidates say is likely to be true, and what few of its look-alikes' say
sets it apart. So contrast needs no further pass through the model, and no other model.
"""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from jaxcap.decoding.claims import VAGUE_WORDS, Tally, are_doubtful, claims_of
from jaxcap.decoding.consensus import RULED_OUT, Sentence, merits, plain_caption
from jaxcap.text.tokenizer import words_of

# The strength and the terms of `distinction` were chosen on 600 of Flickr8k's validation photos.
_FULL_STRENGTH = 12.0
_SUPPORT_POWER, _RATE_FLOOR = 0.7, 0.03
_CONFIRMED_WORD_GAIN, _EMPTY_WORD_COST, _ANY_WORD_COST = 0.05, 0.16, 0.01
_LEAST_MERIT = -3.0  # A twentieth of the plain caption's.
_LEAST_LIKENESS = 0.15


def choose(
    candidates: Sequence[Sequence[Sentence]], neighbours: np.ndarray, distinctiveness: float
) -> list[Sentence]:
    """One of each photo's `candidates`, given the places `[N, ?]` of its most similar photos.

    With any `distinctiveness`, look-alikes get different captions where they have plausible ones.
    """
    if not distinctiveness:
        return list(map(plain_caption, candidates))
    strength, original = _FULL_STRENGTH * distinctiveness**2, _originals(candidates)
    tallies = {photo: Tally(candidates[photo]) for photo in set(original)}
    scores, rivals = {}, {photo: set[int]() for photo in tallies}
    for photo, tally in tallies.items():
        near = {original[other] for other in neighbours[photo]} - {photo}  # A copy is no rival.
        alike = [o for o in sorted(near) if tally.likeness(tallies[o]) >= _LEAST_LIKENESS]
        scores[photo] = _plausibility(own := candidates[photo], tally)
        if alike:
            scores[photo] += strength * distinction(own, tally, [tallies[o] for o in alike])
        for other in alike:
            rivals[photo].add(other)
            rivals[other].add(photo)
    chosen = _without_repeats(candidates, scores, rivals)
    return [chosen[photo] for photo in original]


def _originals(candidates: Sequence[Sequence[Sentence]]) -> list[int]:
    """For each photo, the one that stands for all with the same texts, whatever their order."""
    texts = [tuple(each.text for each in own) for own in candidates]
    places = sorted(range(len(texts)), key=lambda place: list(candidates[place]))
    originals = {texts[place]: place for place in places}
    return [originals[own] for own in texts]


def _plausibility(candidates: Sequence[Sentence], tally: Tally) -> np.ndarray:
    """Each one's merit, with the doubtful and the very unlikely ones ruled out."""
    merit = merits(candidates)
    is_doubtful = np.array(are_doubtful(candidates, tally, candidates[int(merit.argmax())]))
    return merit - RULED_OUT * (is_doubtful | (merit < _LEAST_MERIT))


def distinction(candidates: Sequence[Sentence], own: Tally, others: Sequence[Tally]) -> np.ndarray:
    """For each candidate, what its words say that the look-alikes' do not, minus their cost.

    A content word gains 0.05 + support^0.7 / √(1 + elsewhere / 0.03). The support is its rate among
    the other candidates, and elsewhere is the sum of its rates in the look-alikes. A vague word
    costs instead, as does one that only one candidate has, since it is often invented.
    """

    @functools.cache
    def gain(word: str) -> float:
        support = own.confirmations(word) / max(own.size - 1, 1)
        if not support or word in VAGUE_WORDS:
            return -_EMPTY_WORD_COST
        elsewhere = sum(other.rate(word) for other in others)
        return _CONFIRMED_WORD_GAIN + support**_SUPPORT_POWER / (1 + elsewhere / _RATE_FLOOR) ** 0.5

    claims = [claims_of(each.text) for each in candidates]
    gains = [math.fsum(map(gain, each.content)) for each in claims]
    return gains - _ANY_WORD_COST * np.array([len(each.words) for each in claims])


def _without_repeats(
    candidates: Sequence[Sequence[Sentence]],
    scores: Mapping[int, np.ndarray],
    rivals: Mapping[int, set[int]],
) -> dict[int, Sentence]:
    """Each photo's best candidate that no rival has taken. The highest scores choose first."""
    chosen, words = dict[int, Sentence](), dict[int, tuple[str, ...]]()
    for photo in sorted(scores, key=lambda photo: (-scores[photo].max(), candidates[photo])):
        # Five neighbours do not cover a row of similar products, so theirs count too.
        circle = rivals[photo].union(*(rivals[other] for other in rivals[photo]))
        taken = {words[other] for other in circle if other in chosen}
        options = [tuple(words_of(each.text)) for each in candidates[photo]]
        is_taken = np.array([each in taken for each in options])
        # A caption that is taken loses to any that is free, but not to one that is ruled out.
        best = int(np.argmax(scores[photo] - RULED_OUT / 2 * is_taken))
        chosen[photo], words[photo] = candidates[photo][best], options[best]
    return chosen
