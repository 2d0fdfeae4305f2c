"""The record that every reader yields."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jaxcap.cache import fingerprint

SPLITS = ("train", "val", "test")


@dataclasses.dataclass(frozen=True)
class Example:
    """One photo, or one before-and-after pair, with its captions as their authors wrote them."""

    id: str
    split: str  # Empty in all examples of data that states no split, until one is drawn.
    images: tuple[str, ...]  # Relative to the dataset's folder.
    captions: tuple[str, ...]
    metadata: Mapping[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Dataset:
    format: str
    folder: Path
    examples: tuple[Example, ...]

    @property
    def images_per_example(self) -> int:
        return len(self.examples[0].images)

    def image_names(self) -> list[str]:
        """Each image once, in order of first use."""
        return list(dict.fromkeys(name for example in self.examples for name in example.images))

    def fingerprint(self) -> str:
        """Names the ids, splits and captions. Runs store it, so its recipe must never change."""
        return fingerprint([(e.id, e.split, e.captions) for e in self.examples])

    def counts(self) -> dict[str, dict[str, int]]:
        """The examples and captions in each split that has any."""
        counts: dict[str, dict[str, int]] = {}
        for example in self.examples:
            split = counts.setdefault(example.split, {"examples": 0, "captions": 0})
            split["examples"] += 1
            split["captions"] += len(example.captions)
        return counts
