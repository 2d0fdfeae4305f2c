"""Laying values over an image, by grid cell or by a detector's boxes."""

import dataclasses
from typing import Self

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageOps

from jaxcap.report.gallery import Picture
from jaxcap.report.sheet import Box, Sheet

ATTENTION_COLOURS, SIMILARITY_COLOURS = "inferno", "viridis"

_BLANK = np.full((120, 160, 3), 224, np.uint8)
_PIXELS_PER_INCH = 200
_OPACITY = 0.62
_OUTLINED_BOXES = 3


@dataclasses.dataclass(frozen=True)
class Regions:
    """Where on an image each of `[H, W]` values lies."""

    pixels: np.ndarray
    mask: np.ndarray | None = None  # [H, W], False on padding.
    boxes: np.ndarray | None = None  # [H, W, 4], as shares of the image. None for grid cells.

    @classmethod
    def of(cls, picture: Picture, arrays: dict[str, np.ndarray] | None = None) -> Self:
        pixels = _BLANK if picture.pixels is None else picture.pixels
        return cls(pixels, (arrays or {}).get("mask"), (arrays or {}).get("boxes"))

    @property
    def aspect(self) -> float:
        return self.pixels.shape[1] / self.pixels.shape[0]

    def height_at(self, width: float) -> float:
        """The height of a slot for this image, within limits that keep a page readable."""
        return width / min(max(self.aspect, 0.8), 3)

    def limits(self, values: np.ndarray) -> tuple[float, float]:
        """The least and the greatest of `values [..., H, W]`, padding aside."""
        real = values if self.mask is None else values[..., self.mask]
        return (float(real.min()), float(real.max())) if real.size else (0.0, 0.0)

    def draw_plain(self, sheet: Sheet, slot: Box) -> Box:
        sheet.image(box := slot.fitted(self.aspect), self.pixels)
        return box

    def draw(
        self, sheet: Sheet, slot: Box, values: np.ndarray, colours: str, low: float, high: float
    ) -> None:
        box = slot.fitted(self.aspect)
        width = max(1, min(round(_PIXELS_PER_INCH * box.width), 2 * self.pixels.shape[1]))
        height = max(1, round(width / self.aspect))
        # Grey, so that every hue is one of the scale's, and stretched to show through the tint.
        grey = ImageOps.autocontrast(Image.fromarray(self.pixels).convert("L"), cutoff=0.5)
        below = np.asarray(grey.resize((width, height)), np.float32)[..., None]
        shares = (values - low) / (high - low) if high > low else np.full(values.shape, 0.5)
        owners = self._owners(values.shape, height, width)
        tint = colormaps[colours](shares.ravel(), bytes=True)[owners, :3]
        blend = np.where(owners[..., None] < 0, below, _OPACITY * tint + (1 - _OPACITY) * below)
        sheet.image(box, blend.astype(np.uint8))
        if self.boxes is not None:
            real = self._real(values.shape)
            for place in real[np.argsort(values.ravel()[real])[-_OUTLINED_BOXES:]]:
                outline = _within(box, self.boxes.reshape(-1, 4)[place])
                sheet.rectangle(outline, fill=False, edgecolor="white", linewidth=0.7)

    def _real(self, grid: tuple[int, ...]) -> np.ndarray:
        return np.flatnonzero(np.ones(grid, bool) if self.mask is None else self.mask)

    def _owners(self, grid: tuple[int, ...], height: int, width: int) -> np.ndarray:
        """For each pixel, the place of the region that colours it, or −1."""
        real = self._real(grid)
        if self.boxes is None:
            rows, cells = np.arange(height) * grid[0] // height, np.arange(width) * grid[1] // width
            owners = rows[:, None] * grid[1] + cells
            return np.where(np.isin(owners, real), owners, -1)
        corners = self.boxes.reshape(-1, 4).clip(0, 1) * [width, height, width, height]
        areas = np.prod(corners[:, 2:] - corners[:, :2], axis=1)
        owners = np.full((height, width), -1)
        for place in real[np.argsort(-areas[real])]:  # Small boxes last, so that they show.
            left, top, right, bottom = np.rint(corners[place]).astype(int)
            owners[top:bottom, left:right] = place
        return owners


def _within(box: Box, shares: np.ndarray) -> Box:
    left, top, right, bottom = shares.clip(0, 1).tolist()
    return Box(
        box.left + left * box.width,
        box.top + top * box.height,
        (right - left) * box.width,
        (bottom - top) * box.height,
    )
