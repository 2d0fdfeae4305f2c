"""What a run makes of a user's files."""

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxcap.features.grids import Features


@dataclasses.dataclass(frozen=True)
class Caption:
    images: tuple[str, ...]  # One photo, or the before and the after image.
    caption: str
    error: str | None = None  # In bulk: why the caption is empty.
    # Of this very sentence. It varies in its last digits with the batch, so equality ignores it.
    probability: float | None = dataclasses.field(default=None, compare=False)


class GroupedImages(NamedTuple):
    features: Features  # [rows, H, W, C]
    groups: np.ndarray  # [N, S, I]: the rows of each example, and then of its neighbours.
    images: list[str]  # Each row's file.
