"""Standardising features by their mean and spread over the training images."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxcap.base.files import read_json, write_json

# Keeps a channel that is nearly dead in training from exploding on a user's image.
_VARIANCE_FLOOR = 0.01


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureStatistics:
    mean: np.ndarray  # [C]
    scale: np.ndarray  # [C]

    @classmethod
    def none(cls) -> Self:
        """Those that leave any features as they are."""
        return cls(np.zeros(1, np.float32), np.ones(1, np.float32))

    @classmethod
    def measure(cls, blocks: Iterable[np.ndarray]) -> Self:
        """The statistics of all the vectors in arrays `[..., C]`."""
        count, total, squares = 0, np.float64(0), np.float64(0)
        for block in blocks:
            vectors = block.reshape(-1, block.shape[-1]).astype(np.float32, copy=False)
            count += len(vectors)
            total += vectors.sum(0, dtype=np.float64)
            squares += np.square(vectors).sum(0, dtype=np.float64)
        mean = total / count
        variance = np.maximum(squares / count - mean**2, 0)
        scale = np.sqrt(variance + _VARIANCE_FLOOR * variance.mean() + 1e-12)
        return cls(np.asarray(mean, np.float32), np.asarray(scale, np.float32))

    def standardise(self, features: Any) -> Any:
        """Takes NumPy or JAX arrays `[..., C]` of any precision, and returns float32."""
        return (features.astype(np.float32) - self.mean) / self.scale

    def save(self, file: Path) -> None:
        write_json(file, {"mean": self.mean.tolist(), "scale": self.scale.tolist()})

    @classmethod
    def load(cls, file: Path) -> Self:
        stored = read_json(file)
        return cls(np.array(stored["mean"], np.float32), np.array(stored["scale"], np.float32))
