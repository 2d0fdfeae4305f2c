"""Features as they pass between the disk, the batches and the models."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from jaxcap.base.arrays import aligned_empty


class Features(NamedTuple):
    """A backbone's grids, or a detector's regions as a grid of one column."""

    values: Any  # [..., H, W, C] float16, not standardised.
    mask: Any  # [..., H, W], False on padding.
    # [..., H, W, 4]: left, top, right and bottom, as shares of the image. None for grid cells.
    boxes: Any = None
    pixels: Any = None  # [..., h, w, 3] float16 from 0 to 1, for a model that `reads_pixels`.

    @classmethod
    def whole(cls, values: np.ndarray) -> Self:
        """Grids without padding."""
        return cls(values, np.ones(values.shape[:-1], bool))

    @classmethod
    def stack(cls, images: Sequence["Features"], height: int | None = None) -> Self:
        """Single images, padded to `height` or to the highest. Keeps boxes if all have them."""
        height = height or max(len(image.values) for image in images)

        def stacked(arrays: Sequence[Any], height: int | None) -> np.ndarray | None:
            if any(array is None for array in arrays):
                return None
            shape = (len(arrays), height or len(arrays[0]), *arrays[0].shape[1:])
            whole = aligned_empty(shape, arrays[0].dtype)
            for padded, array in zip(whole, arrays, strict=True):
                padded[: len(array)], padded[len(array) :] = array, 0
            return whole

        return cls(*map(stacked, zip(*images, strict=True), (height, height, height, None)))

    def take(self, rows: np.ndarray) -> "Features":
        return Features(*(None if array is None else array[rows] for array in self))

    def pooled(self) -> np.ndarray:
        """Each image's mean feature, `[..., C]`."""
        return self.values.mean((-3, -2), dtype=np.float32, where=self.mask[..., None])


class FeatureStore(Protocol):
    """Many images' features, in memory or on disk."""

    def take(self, rows: np.ndarray) -> Features:
        """The images at an integer array of any shape."""
