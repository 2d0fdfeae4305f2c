"""The names that splits go by, and a split for data that has none."""

import dataclasses
import hashlib
import re
import unicodedata
from collections.abc import Sequence

from jaxcap.datasets.example import SPLITS, Example
from jaxcap.datasets.problems import Problems
from jaxcap.errors import suggest

HELD_OUT_SHARE = 0.1  # For validation, and again for testing.
MAX_HELD_OUT = 5000

_ALIASES = {
    "train": ("train", "training", "restval"),
    "val": ("val", "valid", "validation", "validate", "dev", "development"),
    "test": ("test", "testing"),
}
_SPLIT_OF = {alias: split for split, aliases in _ALIASES.items() for alias in aliases}
# Runs are compared on this split, so its seed and recipe must never change.
_SEED = b"jaxcap split 1"


def split_called(name: str) -> str | None:
    """`val` for `dev`, `Validation` and so on."""
    return _SPLIT_OF.get(unicodedata.normalize("NFKC", name).strip().lower())


def split_named(stem: str) -> str | None:
    """The split of a table such as `test` or `test_set`, but not `blood_test` or `test_old`."""
    return split_called(re.sub(r"[ _-]?(set|split|data)$", "", stem, flags=re.I))


def known_split(name: str, place: str, problems: Problems) -> str | None:
    """As `split_called`, recording an error for an unknown name."""
    if not (split := split_called(name)):
        problems.error(
            "unknown split",
            f"{place}: unknown split {name[:40]!r}. {suggest(name[:40].lower(), SPLITS)}",
        )
    return split


def split_within(file_name: str) -> str | None:
    """The one split that a name such as `captions_val2017` mentions."""
    mentioned = {split_called(word) for word in re.findall("[a-z]+", file_name.lower())} - {None}
    return mentioned.pop() if len(mentioned) == 1 else None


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
