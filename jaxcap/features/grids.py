"""Features as they pass between the disk, the batches and the models."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np


class Features(NamedTuple):
    """A backbone's grids, or a detector's regions as a grid of one column."""

    values: Any  # [..., H, W, C] float16, not standardised.
    mask: Any  # [..., H, W], False on padding.
    # [..., H, W, 4]: left, top, right and bottom, as shares of the image. None for grid cells.
    boxes: Any = None

    @classmethod
    def whole(cls, values: np.ndarray) -> Self:
        """Grids without padding."""
        return cls(values, np.ones(values.shape[:-1], bool))

    def take(self, rows: np.ndarray) -> "Features":
        return Features(*(None if array is None else array[rows] for array in self))

    def pooled(self) -> np.ndarray:
        """Each image's mean feature, `[..., C]`."""
        return self.values.mean((-3, -2), dtype=np.float32, where=self.mask[..., None])


class FeatureStore(Protocol):
    """Many images' features, in memory or on disk."""

    def take(self, rows: np.ndarray) -> Features:
        """The images at an integer array of any shape."""
