"""The words that a model knows, and their token ids."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jaxcap.base.files import write_json
from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.verbatim import join_words, splitter

PAD, START, END, UNKNOWN = range(4)
FIRST_WORD = 4
WORD_IDS = SpecialIds(PAD, START, END, (UNKNOWN,))


class Vocabulary:
    """Special tokens have ids but no spelling, so that no caption can be mistaken for one."""

    special = WORD_IDS

    def __init__(self, words: Sequence[str], by_characters: bool = True, verbatim: bool = False):
        """The last two say how captions are split into words, as `splitter` takes them."""
        self.words, self.by_characters, self.verbatim = tuple(words), by_characters, verbatim
        self.split = splitter(verbatim, by_characters)
        self._ids = {word: id_ for id_, word in enumerate(words, start=FIRST_WORD)}

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    @classmethod
    def build(
        cls, captions: Iterable[Sequence[str]], min_count: int = 1, *, verbatim: bool = False
    ) -> Self:
        """The words that occur at least `min_count` times, the commonest first."""
        counts = collections.Counter(word for caption in captions for word in caption)
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(kept, key=lambda word: (-counts[word], word)), verbatim=verbatim)

    def extended(self, other: Self) -> "Vocabulary":
        """These words with the same ids, and then those that only `other` has."""
        return Vocabulary(
            list(dict.fromkeys(self.words + other.words)), other.by_characters, other.verbatim
        )

    def tokenize(self, caption: str) -> list[int]:
        return self.encode(self.split(caption))

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, tokens: Iterable[int]) -> str:
        """The words before the first end token."""
        words = []
        for token in tokens:
            if token == END:
                break
            if token >= FIRST_WORD:
                words.append(self.words[token - FIRST_WORD])
        return join_words(words)

    def save(self, file: Path) -> None:
        write_json(file, {"by_characters": self.by_characters, "words": self.words})


def padded_captions(
    captions: Sequence[Sequence[int]], length: int, special: SpecialIds = WORD_IDS
) -> np.ndarray:
    """`[captions, length]`: each one's words, its end token, and padding."""
    padded = np.full((len(captions), length), special.pad, np.int32)
    for row, caption in zip(padded, captions, strict=True):
        # A caption that is cut loses its end token, or the model would learn to stop mid-phrase.
        tokens = [*caption, special.end][:length]
        row[: len(tokens)] = tokens
    return padded
