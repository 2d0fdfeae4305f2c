"""Choosing among a photo's candidate captions against those of its look-alikes.

What many of a photo's candidates say is likely to be true, and what few of its look-alikes' say
sets it apart. So contrast needs no further pass through the model, and no other model.
"""

import collections
import math
from collections.abc import Sequence

import numpy as np

from jaxcap.decoding.consensus import FUNCTION_WORDS, RULED_OUT, Sentence, merits, plain_caption
from jaxcap.text.things import things_in
from jaxcap.text.tokenizer import words_of

_BACKDROPS = {"background", "floor", "platform", "surface"}  # The model's names for blank space.
_VAGUE_WORDS = {*_BACKDROPS, "color", "colored", "colour", "image", "some", "something"}
_NUMBERS = {"pair", "two", "three", "four", "several"}  # The model often miscounts.
# The strength and the terms of `distinction` were chosen on 600 of Flickr8k's validation photos.
_FULL_STRENGTH = 12.0
_SUPPORT_POWER, _RATE_FLOOR = 0.7, 0.03
_CONFIRMED_WORD_GAIN, _EMPTY_WORD_COST, _ANY_WORD_COST = 0.05, 0.16, 0.01
_MOST_DOUBT = 1.5  # Each added word counts 1 / its confirmations.
_LEAST_MERIT = -3.0  # A twentieth of the plain caption's.
_LEAST_LIKENESS = 0.15


class Tally:
    """How many of a photo's candidates have each content word."""

    def __init__(self, candidates: Sequence[Sentence]):
        self.counts = collections.Counter(word for each in candidates for word in _content(each))
        self.size = len(candidates)

    def rate(self, word: str) -> float:
        return self.counts[word] / self.size

    def confirmations(self, word: str) -> int:
        """How many candidates have it, besides one that does."""
        return self.counts[word] - 1

    def likeness(self, other: "Tally") -> float:
        """The cosine of the two photos' counts."""
        norms = math.hypot(*self.counts.values()) * math.hypot(*other.counts.values())
        return sum(count * other.counts[word] for word, count in self.counts.items()) / (norms or 1)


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
    scores, rivals = {}, collections.defaultdict(set)
    for photo, tally in tallies.items():
        near = {original[other] for other in neighbours[photo]} - {photo}  # A copy is no rival.
        alike = [o for o in sorted(near) if tally.likeness(tallies[o]) >= _LEAST_LIKENESS]
        merit = merits(own := candidates[photo])
        is_doubtful = _are_doubtful(own, tally, own[int(merit.argmax())]) | (merit < _LEAST_MERIT)
        gains = distinction(own, tally, [tallies[other] for other in alike]) if alike else 0
        scores[photo] = merit + strength * gains - RULED_OUT * is_doubtful
        for other in alike:
            rivals[photo].add(other)
            rivals[other].add(photo)

    chosen: dict[int, Sentence] = {}
    for photo in sorted(scores, key=lambda photo: (-scores[photo].max(), candidates[photo])):
        # Five neighbours do not cover a row of similar products, so theirs count too.
        circle = rivals[photo].union(*(rivals[other] for other in rivals[photo]))
        taken = [words_of(chosen[other].text) for other in circle if other in chosen]
        is_taken = [words_of(each.text) in taken for each in candidates[photo]]
        # A caption that is taken loses to any that is free, but not to one that is ruled out.
        best = np.argmax(scores[photo] - RULED_OUT / 2 * np.array(is_taken))
        chosen[photo] = candidates[photo][int(best)]
    return [chosen[photo] for photo in original]


def _originals(candidates: Sequence[Sequence[Sentence]]) -> list[int]:
    """For each photo, the one that stands for all with the same texts, whatever their order."""
    texts = [tuple(each.text for each in own) for own in candidates]
    places = sorted(range(len(texts)), key=lambda place: list(candidates[place]))
    originals = {texts[place]: place for place in places}
    return [originals[own] for own in texts]


def distinction(candidates: Sequence[Sentence], own: Tally, others: Sequence[Tally]) -> np.ndarray:
    """For each candidate, what its words say that the look-alikes' do not, minus their cost.

    A content word gains 0.05 + support^0.7 / √(1 + elsewhere / 0.03). The support is its rate among
    the other candidates, and elsewhere is the sum of its rates in the look-alikes. A vague word
    costs instead, as does one that only one candidate has, since it is often invented.
    """

    def gain(word: str) -> float:
        support = own.confirmations(word) / max(own.size - 1, 1)
        if not support or word in _VAGUE_WORDS:
            return -_EMPTY_WORD_COST
        elsewhere = sum(other.rate(word) for other in others)
        return _CONFIRMED_WORD_GAIN + support**_SUPPORT_POWER / (1 + elsewhere / _RATE_FLOOR) ** 0.5

    gains = [math.fsum(map(gain, _content(each))) for each in candidates]
    return gains - _ANY_WORD_COST * np.array([len(words_of(each.text)) for each in candidates])


def _are_doubtful(candidates: Sequence[Sentence], tally: Tally, plain: Sentence) -> np.ndarray:
    """Whether each adds to `plain` what is probably untrue."""
    safe, subject = _content(plain) | _VAGUE_WORDS, _subject(plain)

    def is_doubtful(candidate: Sentence) -> bool:
        added = _content(candidate) - safe
        confirmations = list(map(tally.confirmations, added))
        guesses = 0 in confirmations or math.fsum(1 / n for n in confirmations) > _MOST_DOUBT
        miscounts = any(tally.rate(word) < 0.5 for word in added & _NUMBERS)
        # As in "A woman wearing" a shirt: rare among look-alikes because it is usually invented.
        displaces_subject = subject in words_of(candidate.text) and _subject(candidate) != subject
        return guesses or miscounts or displaces_subject

    return np.array(list(map(is_doubtful, candidates)))


def _subject(sentence: Sentence) -> str | None:
    return next((thing.noun for thing in things_in(sentence.text)), None)


def _content(sentence: Sentence) -> set[str]:
    return set(words_of(sentence.text)) - FUNCTION_WORDS
