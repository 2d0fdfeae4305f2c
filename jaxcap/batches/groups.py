"""Finding each photo's similar photos, and drawing groups of them (GdisCap, §3.1)."""

import logging
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.base.progress import say_once
from jaxcap.batches.search import nearest_neighbours
from jaxcap.datasets import Dataset
from jaxcap.datasets.by_id import Source, read_groups
from jaxcap.features.split import Split
from jaxcap.metrics.names import SCORED_NEIGHBOURS

logger = logging.getLogger(__name__)


# How far down its list of neighbours an image may look for ones that are still free.
CANDIDATES = 512

# (split, count) -> the places [examples, at most count] of each one's neighbours, nearest first.
Similarity = Callable[[Split, int], np.ndarray]


def by_features(split: Split, count: int) -> np.ndarray:
    return nearest_neighbours(split.pooled, count)


class FixedGroups:
    """The neighbours in a file `{id: [similar ids]}`, which lists a split whole or not at all."""

    def __init__(self, file: Path):
        self._file = file
        self._groups = read_groups(Source.open(file, "groups"))

    def __call__(self, split: Split, count: int) -> np.ndarray:
        place_of = {example.id: place for place, example in enumerate(split.examples)}
        if not (groups := self._within(place_of, split.name)):
            say_once(logger, f"The groups file has no {split.name} ids, so features group those.")
            return by_features(split, count)
        if (fewest := min(map(len, groups))) < min(count, SCORED_NEIGHBOURS):
            id_ = split.examples[list(map(len, groups)).index(fewest)].id
            say_once(logger, f"{id_} has only {fewest} neighbours, so all photos get that many.")
        count = min(count, fewest)
        return np.array([[place_of[id_] for id_ in group[:count]] for group in groups], np.int32)

    def check_fits(self, dataset: Dataset, needed: int) -> None:
        listed = [
            self._within({e.id for e in dataset.examples if e.split == s and e.captions}, s, needed)
            for s in dataset.counts()
        ]
        if not any(listed):
            raise InputError(
                f"{self._file} has none of the ids in {dataset.folder}. Check data.groups."
            )

    def _within(self, ids: Collection[str], split: str, needed: int = 1) -> list[list[str]]:
        """Each id's neighbours among `ids`, or nothing if the file is about other splits."""
        if not any(id_ in self._groups for id_ in ids):
            return []
        groups = [[other for other in self._groups.get(id_, ()) if other in ids] for id_ in ids]
        for id_, group in zip(ids, groups, strict=True):
            if len(group) < needed:
                raise InputError(
                    f"{self._file} gives {id_} {len(group)} similar photos with captions in the "
                    f"{split} split, and it needs {needed}. List more, or leave the split out."
                )
        return groups


def draw_groups(
    neighbours: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One epoch's groups, in which every image is a target exactly once.

    A random image takes its nearest free neighbours, and all leave the pool. An image with
    too few free ones is the only target of a group with its nearest neighbours of all.

    Returns:
      The members `[groups, size]` in random order of groups, and which of them are targets.
    """
    free = np.ones(len(neighbours), bool)
    members, is_target = [], []
    for image in rng.permutation(len(neighbours)):
        if not free[image]:
            continue
        partners = neighbours[image][free[neighbours[image]]][: size - 1]
        is_leftover = len(partners) < size - 1
        if is_leftover:
            partners = neighbours[image, : size - 1]
        else:
            free[partners] = False
        free[image] = False
        members.append([image, *partners])
        is_target.append([True] + [not is_leftover] * (size - 1))
    # The last groups drawn are the least alike, and must not all fall into the same batches.
    order = rng.permutation(len(members))
    return np.array(members)[order], np.array(is_target)[order]
