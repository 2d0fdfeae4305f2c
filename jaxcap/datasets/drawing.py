"""A split for data that states none."""

import hashlib
import posixpath
from collections.abc import Mapping

from jaxcap.datasets.example import SPLITS, Dataset, Example

HELD_OUT_SHARE = 0.1  # For validation, and again for testing.
MAX_HELD_OUT = 5000

# Runs are compared on this split, so its seed and recipe must never change.
_SEED = b"jaxcap split 2"

Cluster = list[Example]


def draw_splits(
    dataset: Dataset, marks: Mapping[str, tuple[str, ...]], known: Mapping[str, str]
) -> dict[str, str]:
    """Each id's split. Examples that share an image, or a copy of one, stay together.

    Args:
      marks: For each photo that can be read, digests that its copies share. The first decides its
        place in the draw, which therefore depends on neither its name nor the order of the rows.
      known: The ids that have a split already. Those that share an image with them follow.
    """

    def place(example: Example) -> bytes:
        names = [marks[n][0] if n in marks else posixpath.basename(n) for n in example.images]
        return hashlib.sha256(_SEED + ascii(names).encode()).digest()

    splits: dict[str, str] = {}
    free = []
    for cluster in clusters_of(dataset, marks):
        if taken := {known[example.id] for example in cluster if example.id in known}:
            splits |= {example.id: min(taken, key=SPLITS.index) for example in cluster}
        else:
            free.append(cluster)
    return splits | hold_out(sorted(free, key=lambda cluster: min(map(place, cluster))))


def hold_out(clusters: list[Cluster]) -> dict[str, str]:
    """Fills the test split and then the validation split from the start of `clusters`.

    An example without a caption cannot be scored, so it is never held out.
    """
    counts = [sum(any(map(str.strip, e.captions)) for e in cluster) for cluster in clusters]
    quota = max(1, min(round(HELD_OUT_SHARE * sum(counts)), MAX_HELD_OUT))
    largest = max(reversed(range(len(clusters))), key=counts.__getitem__, default=None)
    split_of = dict.fromkeys(range(len(clusters)), "train")
    eligible = [n for n, own in enumerate(clusters) if counts[n] == len(own) and n != largest]
    for split in ("test", "val"):
        free, size = [n for n in eligible if split_of[n] == "train"], 0
        for n in free:
            if size + counts[n] <= quota:
                size += counts[n]
                split_of[n] = split
        if free and not size:  # No whole cluster fits the quota.
            split_of[min(free, key=counts.__getitem__)] = split
    return {example.id: split_of[n] for n, cluster in enumerate(clusters) for example in cluster}


def clusters_of(dataset: Dataset, marks: Mapping[str, tuple[str, ...]]) -> list[Cluster]:
    """The sets of examples that shared images connect."""
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while (above := parent.setdefault(key, key)) != key:
            parent[key] = parent[above]
            key = parent[key]
        return key

    for example in dataset.examples:
        first = dataset.key_of(example.images[0])
        for name in example.images:
            for key in (dataset.key_of(name), *marks.get(name, ())):
                parent[root(key)] = root(first)
    clusters: dict[str, Cluster] = {}
    for example in dataset.examples:
        clusters.setdefault(root(dataset.key_of(example.images[0])), []).append(example)
    return list(clusters.values())
