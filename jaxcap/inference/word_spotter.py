"""Which words people would use for a photo: a ridge regression on its mean feature.

It knows nothing of the captioner, and is fitted in closed form, so any run on photos can have one.

Shapes: N photos, C channels, R rank, V words.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import safetensors.numpy
import scipy.sparse
from flax import struct
from safetensors import SafetensorError

from jaxcap.base.errors import InputError
from jaxcap.base.files import check_format_version, read_bytes, replacing
from jaxcap.decoding.common import Step
from jaxcap.decoding.word_contrast import with_bonus, word_bonus
from jaxcap.features.grids import Features
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.metrics.names import SCORED_NEIGHBOURS
from jaxcap.text.vocabulary import FIRST_WORD

FORMAT_VERSION = 1

_RANK = 192
_RIDGES = 2.0 ** np.arange(-1, 9)  # For features of unit length.
_PHOTOS_AT_ONCE = 4096


class WordSpotter(NamedTuple):
    mean: Any  # [C]: with `scale`, the statistics of the features that it was fitted on.
    scale: Any
    centre: Any  # [C]: the mean of their directions.
    down: Any  # [C, R]
    up: Any  # [R, V]
    usual: Any  # [V]: each word's rate for the average photo.

    def rates(self, pooled: Any) -> Any:
        """The share of references that would have each word, from raw mean features `[..., C]`."""
        directions = _directions((pooled - self.mean) / self.scale) - self.centre
        return (self.usual + directions @ self.down @ self.up).clip(0, 1)

    @classmethod
    def fit(
        cls,
        pooled: np.ndarray,
        statistics: FeatureStatistics,
        captions: Sequence[Sequence[Sequence[int]]],
        vocabulary_size: int,
    ) -> Self:
        """Takes each photo's standardised mean feature `[N, C]`, and its references' token ids."""
        targets = _word_rates(captions, vocabulary_size)
        count, channels = pooled.shape
        total, gram = np.zeros(channels), np.zeros((channels, channels))
        cross = np.zeros((channels, vocabulary_size))
        for start in range(0, count, _PHOTOS_AT_ONCE):
            part = slice(start, start + _PHOTOS_AT_ONCE)
            directions = _directions(pooled[part])
            total += directions.sum(0)
            gram += directions.T @ directions
            cross += (targets[part].T @ directions).T
        centre, usual = total / count, targets.mean(0)
        variances, axes = np.linalg.eigh(gram - count * np.outer(centre, centre))
        variances = np.maximum(variances, 0)
        cross -= count * np.outer(centre, usual)
        cross = np.matmul(axes.T, cross, dtype=np.float32)

        spread = targets.power(2).sum() - count * np.square(usual).sum()
        ridge = _best_ridge(variances, np.square(cross).sum(1), spread, count)
        weights = cross / (variances + ridge).astype(np.float32)[:, None]
        up = _principal_rows(np.sqrt(variances, dtype=np.float32)[:, None] * weights)
        down = axes @ (weights @ up.T)
        arrays = (statistics.mean, statistics.scale, centre, down, up, usual)
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    def save(self, file: Path) -> None:
        arrays = {"format_version": np.array([FORMAT_VERSION]), **self._asdict()}
        with replacing(file) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def load(cls, file: Path) -> Self:
        try:
            arrays = safetensors.numpy.load(read_bytes(file))
            version = {"format_version": int(arrays["format_version"][0])}
            check_format_version(version, FORMAT_VERSION, file)
            return cls(*(arrays[name] for name in cls._fields))
        except (KeyError, SafetensorError):
            raise InputError(
                f"{file} is damaged. Remove it, and run the training command again."
            ) from None


class WordContrast(struct.PyTreeNode):
    """The `WordRule` that favours the words which fit a photo better than its neighbours."""

    spotter: WordSpotter
    distinctiveness: float = struct.field(pytree_node=False)
    neighbours = SCORED_NEIGHBOURS

    def wrap(self, step: Step, cache: Any, groups: Features, params: Any) -> tuple[Step, Any]:
        rates = self.spotter.rates(groups.pooled()[:, : 1 + self.neighbours, 0])
        return with_bonus(step, cache, word_bonus(rates, self.spotter.usual, self.distinctiveness))


def _directions(x: Any) -> Any:
    return x / ((x * x).sum(-1, keepdims=True) + 1e-12) ** 0.5


def _word_rates(captions: Sequence[Sequence[Sequence[int]]], size: int) -> Any:
    """`[N, V]`, sparse: the share of each photo's references that have each word."""
    photos, words, shares = [], [], []
    for photo, references in enumerate(captions):
        found = [word for caption in references for word in set(caption) if word >= FIRST_WORD]
        words += found
        photos += [photo] * len(found)
        shares += [1 / len(references)] * len(found)
    return scipy.sparse.csr_array((shares, (photos, words)), (len(captions), size), np.float32)


def _best_ridge(variances: np.ndarray, explained: np.ndarray, spread: float, count: int) -> float:
    """By generalised cross-validation, which estimates the error on photos that were left out."""
    shrunk = 1 / (variances + _RIDGES[:, None])
    residuals = spread - (2 * shrunk - variances * shrunk**2) @ explained
    free = np.maximum(count - 1 - shrunk @ variances, 1e-3)
    return float(_RIDGES[np.argmin(residuals / free**2)])


def _principal_rows(matrix: np.ndarray) -> np.ndarray:
    """Orthonormal rows `[R, V]` that span most of `matrix [C, V]`. Far quicker than its SVD."""
    left = np.linalg.eigh(matrix @ matrix.T)[1][:, ::-1][:, :_RANK]
    return np.linalg.qr(matrix.T @ left)[0].T
