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
_ABOUT_COLOUR = {"color", "colored", "colors", "colour", "scheme"}
VAGUE_WORDS = frozenset({*_BACKDROPS, *_ABOUT_COLOUR, "image", "some", "something"})
_NUMBERS = {"pair", "two", "three", "four", "five", "six", "several"}
_COLOUR = re.compile(
    rf"\b(?:{COLOURS}|cream|golden|khaki|maroon|navy|tan|turquoise)\b(?:-colou?red)?"
)
_COLOUR_LIST = rf"((?:{_COLOUR.pattern}(?:,? and |,? ))+)(?:colou?r(?:ed)? )?"
_COLOURED = re.compile(rf"{_COLOUR_LIST}([\w'-]+)")
_COLOURED_BACKDROP = re.compile(rf"{_COLOUR_LIST}(?:{'|'.join(sorted(_BACKDROPS))})")
_NAME_NO_PART = {*FUNCTION_WORDS, *_ABOUT_COLOUR, "or"}
_ENDS_THE_SUBJECT = re.compile(r" (?:against|are|at|featuring|has|have|in|is|on|wearing|with)\b")
_PICTURE_OF = re.compile(r"\b(?:design|drawing|graphic|image|logo|photo|picture|print)s? of ")

# The guards know only English. Errors on a shop's test photos suggested some of them. Their values
# were chosen on 420 of its other photos, model-labelled, and on Flickr8k's validation photos.
_TOO_MUCH_DOUBT = 2  # Each added word counts 1 / its confirmations.
# The share of the candidates that must make each of the claims that are most often wrong.
_FOR_A_COUNT_OR_PRINT = 1 / 2
_FOR_A_KIND = 1 / 4  # A T-shirt becomes a "jersey", a "dress" or a "toy shirt".
_FOR_A_COLOUR = 1 / 7
_FOR_A_COLOURED_PART = 1 / 8  # The model sees white and laces, but the white is the sole's.


class Claims(NamedTuple):
    words: tuple[str, ...]
    content: frozenset[str]
    subject: str | None
    kind: frozenset[str]  # The words that name the subject, apart from its colours.
    colours: frozenset[str]  # Apart from the backdrop's, or "white" would always be confirmed.
    coloured_parts: frozenset[tuple[str, str]]  # After the subject, such as ("white", "laces").
    pictured: frozenset[str]  # After the subject, all that follows "a picture of".


@functools.lru_cache(maxsize=256)  # A photo's candidates are read several times in a row.
def claims_of(text: str) -> Claims:
    words = tuple(words_of(text))
    phrase, subject = next(iter(things_in(text)), ("", None))
    rest = _after(_ENDS_THE_SUBJECT, text.lower())
    coloured_parts = frozenset(
        (colour, part)
        for listed, part in _COLOURED.findall(rest)
        if part not in _NAME_NO_PART and not _COLOUR.fullmatch(part)
        for colour in _COLOUR.findall(listed)
    )
    content = frozenset(words) - FUNCTION_WORDS
    kind = frozenset(word for word in words_of(phrase) if not _COLOUR.fullmatch(word))
    colours = frozenset(_COLOUR.findall(_COLOURED_BACKDROP.sub("", text.lower())))
    pictured = frozenset(words_of(_after(_PICTURE_OF, rest)))
    return Claims(words, content, subject, kind, colours, coloured_parts, pictured)


def _after(pattern: re.Pattern[str], text: str) -> str:
    return text[match.end() :] if (match := pattern.search(text)) else ""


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


def are_doubtful(
    candidates: Sequence[Sentence], tally: Tally, plain_caption: Sentence
) -> list[bool]:
    """Whether each of a photo's candidates adds to its plain caption what is probably untrue."""
    plain = claims_of(plain_caption.text)
    claims = [claims_of(each.text) for each in candidates]
    colours = collections.Counter(colour for each in claims for colour in each.colours)
    parts = collections.Counter(part for each in claims for part in each.coloured_parts)

    def is_rare(count: int, least_rate: float) -> bool:
        return count < max(2, least_rate * tally.size)

    def least_rate(word: str, own: Claims) -> float:
        if word in _NUMBERS or word == f"{plain.subject}s" or word in own.pictured:
            return _FOR_A_COUNT_OR_PRINT
        # A person may well be "a young surfer".
        return _FOR_A_KIND if word in own.kind and plain.subject != "person" else 0

    def is_doubtful(own: Claims) -> bool:
        added = own.content - plain.content - VAGUE_WORDS
        new_parts = own.coloured_parts - plain.coloured_parts
        doubt = math.fsum(1 / n if (n := tally.confirmations(w)) else math.inf for w in added)
        return (
            doubt >= _TOO_MUCH_DOUBT
            or any(is_rare(tally.counts[word], least_rate(word, own)) for word in added)
            or any(is_rare(colours[new], _FOR_A_COLOUR) for new in own.colours - plain.colours)
            or any(is_rare(parts[new], _FOR_A_COLOURED_PART) for new in new_parts)
            # As in "A woman wearing" a shirt: rare among look-alikes because it is often invented.
            or (plain.subject in own.words and own.subject != plain.subject)
        )

    return list(map(is_doubtful, claims))
