"""The lengths of a dataset's captions, and how much of them the vocabulary covers."""

import collections
import dataclasses

import numpy as np

from jaxcap.config import DataConfig
from jaxcap.config.schema import MAX_CAPTION_LENGTH
from jaxcap.datasets import SPLITS, Dataset
from jaxcap.datasets.problems import MAX_CAPTION_CHARACTERS, Problems
from jaxcap.text.verbatim import splitter


@dataclasses.dataclass(frozen=True)
class Lengths:
    """In words, of the captions that have any."""

    shortest: int
    median: float
    mean: float
    longest: int
    max_caption_length: int
    share_cut: float  # Of the captions, at `max_caption_length`.


@dataclasses.dataclass(frozen=True)
class Coverage:
    words: int
    min_word_count: int
    share_outside: dict[str, float]  # Of each split's running words.


def measure_captions(
    dataset: Dataset, data: DataConfig, problems: Problems
) -> tuple[Lengths | None, Coverage | None]:
    """Each is None if there are no captions for it: none at all, or none to train on."""
    split_words = splitter(data.verbatim)
    counts = {split: collections.Counter[str]() for split in SPLITS}
    lengths = []
    for example in dataset.examples:
        running = []
        for caption in example.captions:
            # The readers have reported blank and endless captions.
            if caption.strip() and len(caption) <= MAX_CAPTION_CHARACTERS:
                if words := split_words(caption):
                    lengths.append(len(words))
                    running += words
                else:
                    problems.warn(
                        "blank caption",
                        f"{dataset.folder}, example {example.id}: the caption {caption[:40]!r} "
                        "has no words. Training skips it.",
                    )
        counts[example.split].update(running)
    return (
        _lengths(np.array(lengths), data.max_caption_length) if lengths else None,
        _coverage(counts, data.min_word_count) if counts["train"] else None,
    )


def _lengths(lengths: np.ndarray, stated: int | None) -> Lengths:
    limit = stated or min(int(lengths.max()), MAX_CAPTION_LENGTH)
    return Lengths(
        shortest=int(lengths.min()),
        median=float(np.median(lengths)),
        mean=float(lengths.mean()),
        longest=int(lengths.max()),
        max_caption_length=limit,
        share_cut=float((lengths > limit).mean()),
    )


def _coverage(counts: dict[str, collections.Counter[str]], min_count: int) -> Coverage:
    known = {word for word, count in counts["train"].items() if count >= min_count}
    shares = {
        split: sum(count for word, count in own.items() if word not in known) / own.total()
        for split, own in counts.items()
        if own
    }
    return Coverage(len(known), min_count, shares)
