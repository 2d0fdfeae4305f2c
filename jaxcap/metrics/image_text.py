"""Scores that need no references, from unit vectors of photos and captions in one space."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxcap.metrics.statistics import Measurement, mean_of

_TIE = 1e-6  # Cosines that differ by less differ only by rounding.
_COSINES_PER_BLOCK = 2**24


class Embedders(NamedTuple):
    """Each gives unit vectors `[N, D]`, and equal ones for equal inputs."""

    photos: Callable[[Sequence[str]], np.ndarray]  # By their ids.
    captions: Callable[[Sequence[str]], np.ndarray]


def measure_by_judge(
    judge: Embedders,
    captions: Mapping[str, str],
    groups: Mapping[str, Sequence[str]],
    metrics: Sequence[str],
) -> dict[str, Measurement]:
    """Those of `metrics` that need a judge. `captions` are as they were written."""
    rivals = [groups[image] if "self_retrieval" in metrics else [] for image in captions]
    ids = list(dict.fromkeys([*captions, *(image for group in rivals for image in group)]))
    row_of = {image: row for row, image in enumerate(ids)}
    photos, texts = judge.photos(ids), judge.captions(list(captions.values()))
    rows = [[row_of[image] for image in group] for group in rivals]
    found = {
        "self_retrieval": mean_of(self_retrieval(texts, photos, rows)),
        "image_text_score": mean_of(np.sum(texts * photos[: len(texts)], axis=1)),
    }
    return {name: found[name] for name in metrics if name in found}


def self_retrieval(
    captions: np.ndarray, photos: np.ndarray, rivals: Sequence[Sequence[int]]
) -> np.ndarray:
    """1 where caption i fits photo i better than all its rivals, which are rows of `photos`.

    Photos that tie share the point, as a guess among them would. No caption can tell a photo from
    its exact copy, so a copy is no rival, and a photo without rivals scores NaN.
    """
    points = np.full(len(captions), np.nan)
    for row, (caption, group) in enumerate(zip(captions, rivals, strict=True)):
        others = [other for other in group if not np.array_equal(photos[other], photos[row])]
        if others:
            cosines = photos[[row, *others]] @ caption
            is_best = cosines >= cosines.max() - _TIE
            points[row] = is_best[0] / is_best.sum()
    return points


def nearest_groups(ids: Sequence[str], photos: np.ndarray, count: int) -> dict[str, list[str]]:
    """Each photo's most similar others, nearest first. Copies count as one, under the first id."""
    distinct, firsts, places = np.unique(photos, axis=0, return_index=True, return_inverse=True)
    count, nearest = min(count, len(distinct) - 1), []
    size = max(_COSINES_PER_BLOCK // len(distinct), 1)
    for start in range(0, len(distinct), size):
        for own, distances in enumerate(-distinct[start : start + size] @ distinct.T, start):
            distances[own] = np.inf
            best = np.argpartition(distances, count)[:count]
            nearest.append([ids[first] for first in firsts[best[np.argsort(distances[best])]]])
    return {image: nearest[place] for image, place in zip(ids, places.ravel(), strict=True)}
