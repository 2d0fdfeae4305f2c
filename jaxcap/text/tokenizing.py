"""What training and decoding know of the way in which a model spells its captions."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol


class SpecialIds(NamedTuple):
    pad: int
    start: int  # What a decoder reads before a caption's first token.
    end: int
    others: tuple[int, ...] = ()  # Any more that no caption may hold, such as the unknown word's.

    @property
    def all(self) -> tuple[int, ...]:
        return self.pad, self.start, self.end, *self.others


class Tokenizer(Protocol):
    """A `Vocabulary` of words is one, and the pieces of a pretrained model are another."""

    @property
    def special(self) -> SpecialIds: ...

    def __len__(self) -> int:
        """How many ids there are, the special ones included."""

    def tokenize(self, caption: str) -> list[int]:
        """A caption's ids, without a start or an end."""

    def decode(self, tokens: Iterable[int]) -> str:
        """The text before the first end token."""
