"""Splitting a caption so that it can be put together again as its author wrote it."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from jaxcap.text.tokenizer import words_of

# Marks the side on which a piece touches its word. No piece can hold white space of its own.
_TOUCHES = "\t"


def splitter(verbatim: bool) -> Callable[[str], list[str]]:
    """How captions become a model's words, given `data.verbatim`."""
    return split_verbatim if verbatim else words_of


def split_verbatim(caption: str) -> list[str]:
    """Words with their case and inner marks, and the punctuation round them as separate pieces."""
    pieces = []
    for chunk in unicodedata.normalize("NFC", caption).split():
        inner = [i for i, letter in enumerate(chunk) if unicodedata.category(letter)[0] != "P"]
        start, stop = (inner[0], inner[-1] + 1) if inner else (0, len(chunk))
        pieces += [mark + _TOUCHES for mark in chunk[:start]]
        pieces += [chunk[start:stop], *(_TOUCHES + mark for mark in chunk[stop:])]
    return pieces


def join_words(words: Iterable[str]) -> str:
    """The sentence of either splitter's words."""
    return re.sub(f"[ {_TOUCHES}]*{_TOUCHES}[ {_TOUCHES}]*", "", " ".join(words))
