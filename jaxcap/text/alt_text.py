"""Tidying a pretrained model's English sentences, so that they are whole, plain and true."""

import collections
import re
from collections.abc import Sequence

from jaxcap.text.tokenizer import words_of

STOP = re.compile(r"[.!?][\"'”’)]*$")

_PLACE = r"the (?:center|centre|middle|foreground)"
_IN_THE_IMAGE = re.compile(
    rf"(?: is| are)?,? (?:(?:in|at) (?:{_PLACE} of )?(?:the|this) (?:image|picture|photo)\b"
    rf"|in {_PLACE}(?=\.$))"
)
_IS_SHOWN = re.compile(
    r" (?:is|are|can be) (?:depicted|displayed|featured|highlighted|pictured|placed|present"
    r"|presented|seen|showcased|shown|visible)\b"
)
_QUOTED = re.compile(r"""(?<= )["“'].*?(?:["”'](?!\w)|$)""")
_NAME = re.compile(r"(?<= )\W*(?!T-shirt)[A-Z0-9]\S*")
_LEAST_SUPPORT = 0.5
_SHOE = "shoe|sandal|slipper|sneaker|boot|slide|flop|heel|flat"
_ONE_SHOE = re.compile(rf"(?i)An? (?!.*\b(?:another|pair|(?:{_SHOE})s)\b).*\b(?:{_SHOE})\b")
_TWO_SHOES = re.compile(rf"A pair of (.*?\b(?:{_SHOE}))s\b(.*)", re.IGNORECASE)
_LEAST_SINGULARS = 1 / 16
_FOR_ONE = {"are": "is", "have": "has", "sit": "sits", "them": "it", "they": "it", "their": "its"}
# Near the start, a comma or an "and" only joins adjectives, as in "A black and white dog".
_NEW_PHRASE = re.compile(r" (?:as|at|in|near|on|that|which|while|with) |(?<=.{20})(?:,| and) ")
_UNFINISHED = re.compile(r"(?: (?:an?|the|and|as|at|by|for|from|in|of|on|to|with|is|are))+$")


def without_filler(sentence: str) -> str:
    """Turns "A red shoe is shown in the image." into "A red shoe."."""
    plain = _IS_SHOWN.sub("", _IN_THE_IMAGE.sub("", sentence))
    return plain if " " in plain else sentence


def have_sure_names(sentences: Sequence[str]) -> list[bool]:
    """For each candidate caption, whether half of them all agree on its names, numbers and quotes.

    A model that cannot read a label guesses, and guesses otherwise each time.
    """
    counts = collections.Counter(word for text in sentences for word in set(words_of(text)))
    claims = (" ".join(_QUOTED.findall(text) + _NAME.findall(text)) for text in sentences)
    needed = _LEAST_SUPPORT * len(sentences)
    return [all(counts[word] >= needed for word in words_of(claim)) for claim in claims]


def without_false_pairs(sentences: Sequence[str]) -> list[str]:
    """Turns "A pair of red shoes." into "A red shoe.", if enough candidates see just one.

    The model often calls one shoe a pair, and seldom a pair one shoe. This rule misjudged one of
    three photos of pairs, in which the shoes overlap, and none of 16 that we pasted together.
    """
    singulars = sum(bool(_ONE_SHOE.match(text)) for text in sentences)
    if singulars < max(2, _LEAST_SINGULARS * len(sentences)):
        return list(sentences)
    return [_as_one(*two.groups()) if (two := _TWO_SHOES.match(s)) else s for s in sentences]


def _as_one(shoe: str, rest: str) -> str:
    rest = re.sub(r"\w+", lambda word: _FOR_ONE.get(word[0], word[0]), rest)
    return f"{'An' if shoe[0].lower() in 'aeio' else 'A'} {shoe}{rest}"


def completed(text: str, is_cut: bool) -> str:
    """`text` with its full stop. If it was cut, it ends before its last, unfinished phrase."""
    if STOP.search(text):
        return text
    if is_cut:
        starts = (text[: match.start()] for match in _NEW_PHRASE.finditer(text))
        whole = [start for start in starts if " " in start and _is_closed(start)]
        # The last word may be only the start of one.
        text = _UNFINISHED.sub("", whole[-1] if whole else text.rpartition(" ")[0] or text)
    text = text.rstrip(" ,;:-")
    return text + '"' * (text.count('"') % 2) + ")" * (text.count("(") > text.count(")")) + "."


def _is_closed(text: str) -> bool:
    return text.count('"') % 2 == 0 and text.count("(") == text.count(")")
