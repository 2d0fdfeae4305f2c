"""The words that a model knows, and their token ids."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from jaxcap.files import read_json, write_json

PAD, START, END, UNKNOWN = range(4)
FIRST_WORD = 4


class Vocabulary:
    """Special tokens have ids but no spelling, so that no caption can be mistaken for one."""

    def __init__(self, words: Sequence[str]):
        self.words = tuple(words)
        self._ids = {word: id_ for id_, word in enumerate(words, start=FIRST_WORD)}

    def __len__(self) -> int:
        return FIRST_WORD + len(self.words)

    @classmethod
    def build(cls, captions: Iterable[Sequence[str]], min_count: int = 1) -> Self:
        """The words that occur at least `min_count` times, the commonest first."""
        counts = collections.Counter(word for caption in captions for word in caption)
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(sorted(kept, key=lambda word: (-counts[word], word)))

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
        return " ".join(words)

    def save(self, file: Path) -> None:
        write_json(file, {"words": self.words})

    @classmethod
    def load(cls, file: Path) -> Self:
        return cls(read_json(file)["words"])
