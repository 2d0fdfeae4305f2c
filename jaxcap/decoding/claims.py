"""What a photo's candidate captions claim, and which claims too few of them confirm."""

import collections
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from jaxcap.decoding.consensus import FUNCTION_WORDS, Sentence
from jaxcap.text.things import COLOURS, things_in
from jaxcap.text.tokenizer import words_of

_BACKDROPS = {"background", "floor", "platform", "surface"}  # The model's names for blank space.
VAGUE_WORDS = frozenset({*_BACKDROPS, "color", "colored", "colour", "image", "some", "something"})
_NUMBERS = {"pair", "two", "three", "four", "several"}
_NO_PARTS = {*VAGUE_WORDS, *FUNCTION_WORDS, *COLOURS.split("|")}
_OPENING = re.compile(r"(?:a pair of|\w+) ")
_COLOURED = re.compile(rf"\b((?:(?:{COLOURS})(?:,? and |,? ))+)(?:colou?r(?:ed)? )?([\w'-]+)")
_PICTURE_OF = re.compile(r"\b(?:design|drawing|graphic|image|logo|photo|picture|print)s? of ")
# The guards were chosen on Flickr8k's validation photos, and on 420 training and validation photos
# of a shop with model-labelled errors.
_DOUBT_OF_A_GUESS = 2  # Each added word counts 1 / its confirmations.
_LEAST_RATE_OF_A_COLOURED_DETAIL = 1 / 8

ColouredDetail = tuple[str, str]  # Such as ("white", "laces").


class Claims(NamedTuple):
    words: tuple[str, ...]
    content: frozenset[str]
    subject: str | None
    coloured_details: frozenset[ColouredDetail]
    pictured: frozenset[str]  # The words after "with a picture of".


@functools.lru_cache(maxsize=256)  # A photo's candidates are read several times in a row.
def claims_of(text: str) -> Claims:
    words, lower = tuple(words_of(text)), text.lower()
    content = frozenset(words) - FUNCTION_WORDS
    subject = next((thing.noun for thing in things_in(text)), None)
    picture = _PICTURE_OF.search(lower)
    pictured = frozenset(words_of(lower[picture.end() :]) if picture else ())
    return Claims(words, content, subject, _coloured_details(lower), pictured)


def _coloured_details(text: str) -> frozenset[ColouredDetail]:
    """The subject's own colours are no detail: they are seldom wrong, and listed in many ways."""
    subject_start = opening.end() if (opening := _OPENING.match(text)) else 0
    return frozenset(
        (colour, match[2])
        for match in _COLOURED.finditer(text)
        if match.start() > subject_start and match[2] not in _NO_PARTS
        for colour in re.findall(COLOURS, match[1])
    )


class Tally:
    """How many of a photo's candidates have each content word."""

    def __init__(self, candidates: Sequence[Sentence]):
        words = (word for each in candidates for word in claims_of(each.text).content)
        self.counts, self.size = collections.Counter(words), len(candidates)

    def rate(self, word: str) -> float:
        return self.counts[word] / self.size

    def confirmations(self, word: str) -> int:
        """How many candidates have it, besides one that does."""
        return self.counts[word] - 1

    def likeness(self, other: "Tally") -> float:
        """The cosine of the two photos' counts."""
        norms = math.hypot(*self.counts.values()) * math.hypot(*other.counts.values())
        return sum(count * other.counts[word] for word, count in self.counts.items()) / (norms or 1)


def are_doubtful(candidates: Sequence[Sentence], plain: Sentence) -> list[bool]:
    """Whether each of a photo's candidates adds to its `plain` caption what is probably untrue."""
    tally, safe = Tally(candidates), claims_of(plain.text)
    claims = [claims_of(each.text) for each in candidates]
    details = collections.Counter(detail for each in claims for detail in each.coloured_details)
    enough = max(2, _LEAST_RATE_OF_A_COLOURED_DETAIL * tally.size)

    def is_doubtful(own: Claims) -> bool:
        added = own.content - safe.content - VAGUE_WORDS
        confirmations = list(map(tally.confirmations, added))
        guesses = math.fsum(1 / n if n else math.inf for n in confirmations) >= _DOUBT_OF_A_GUESS
        # The model often miscounts, and misreads a print, which is a small part of the photo.
        misreads = any(tally.rate(word) < 0.5 for word in added & (_NUMBERS | own.pictured))
        # It sees white, and it sees laces, but the white is the sole's.
        miscolours = any(details[d] < enough for d in own.coloured_details - safe.coloured_details)
        # As in "A woman wearing" a shirt: rare among look-alikes because it is usually invented.
        displaces_subject = safe.subject in own.words and own.subject != safe.subject
        return guesses or misreads or miscolours or displaces_subject

    return list(map(is_doubtful, claims))
