"""Splitting a caption so that it can be put together again as its author wrote it."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable

from jaxcap.text.tokenizer import treebank_tokens, words_of
from jaxcap.text.unspaced import has_unspaced, is_character, split_characters

# Marks the side on which a piece touches its word. No piece can hold white space of its own.
_TOUCHES = "\t"


def splitter(verbatim: bool, by_characters: bool = True) -> Callable[[str], list[str]]:
    """How captions become a model's words.

    Args:
      verbatim: The config's `data.verbatim`.
      by_characters: Whether scripts without spaces are split into their characters.
    """
    if not by_characters:
        return (
            split_verbatim
            if verbatim
            else lambda c: treebank_tokens(unicodedata.normalize("NFC", c))
        )
    return (lambda caption: with_characters(split_verbatim(caption))) if verbatim else _scored_words


def _scored_words(caption: str) -> list[str]:
    words = words_of(caption)
    if not has_unspaced(caption):
        return words
    follows = [False, *(is_character(a) and is_character(b) for a, b in itertools.pairwise(words))]
    return [_TOUCHES * touches + word for word, touches in zip(words, follows, strict=False)]


def with_characters(words: Iterable[str]) -> list[str]:
    """Splits the words of scripts without spaces into characters that touch each other."""
    pieces = []
    for word in words:
        first, *others = split_characters(word) if has_unspaced(word) else [word]
        pieces += [first, *(_TOUCHES + other for other in others)]
    return pieces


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
