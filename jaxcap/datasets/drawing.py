"""A split for data that states none."""

import dataclasses
import hashlib
from collections.abc import Sequence

from jaxcap.datasets.example import Example

HELD_OUT_SHARE = 0.1  # For validation, and again for testing.
MAX_HELD_OUT = 5000
_SEED = b"jaxcap split 1"


def with_seeded_splits(examples: Sequence[Example]) -> list[Example]:
    """Splits by the ids, keeping together the examples that share an image.

    An example without a caption cannot be scored, so it is never held out.
    """
    captioned = {e.id for e in examples if any(map(str.strip, e.captions))}
    clusters = sorted(
        _clusters(examples),
        key=lambda ids: hashlib.sha256(_SEED + ascii(min(ids)).encode()).digest(),
    )
    quota = max(1, min(round(HELD_OUT_SHARE * len(captioned)), MAX_HELD_OUT))
    sizes = {"test": 0, "val": 0}
    split_of: dict[str, str] = {}
    largest = max(
        reversed(clusters), key=lambda ids: len(captioned.intersection(ids)), default=None
    )
    clusters = list(filter(captioned.issuperset, clusters))
    # Whole clusters may not fit the quota. A split that stays empty then takes the smallest one.
    for split in ("test", "val"):
        free = [ids for ids in clusters if ids is not largest and ids[0] not in split_of]
        for ids in free:
            if sizes[split] + len(ids) <= quota:
                sizes[split] += len(ids)
                split_of.update(dict.fromkeys(ids, split))
        if free and not sizes[split]:
            split_of.update(dict.fromkeys(min(free, key=len), split))
    return [dataclasses.replace(e, split=split_of.get(e.id, "train")) for e in examples]


def _clusters(examples: Sequence[Example]) -> list[list[str]]:
    """The ids of each set of examples that shared images connect."""
    parent: dict[str, str] = {}

    def root(image: str) -> str:
        while (above := parent.setdefault(image, image)) != image:
            parent[image] = parent[above]
            image = parent[image]
        return image

    for example in examples:
        for image in example.images[1:]:
            parent[root(image)] = root(example.images[0])
    clusters: dict[str, list[str]] = {}
    for example in examples:
        clusters.setdefault(root(example.images[0]), []).append(example.id)
    return list(clusters.values())
