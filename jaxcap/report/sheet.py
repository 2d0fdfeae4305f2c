"""A page on which pictures and text are placed in inches from the top left corner.

One set of axes holds it all, since a set for each picture would take most of the drawing time.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from PIL import Image, ImageOps

from jaxcap.report.gallery import Picture
from jaxcap.report.style import (
    BLUE,
    FAINT_INK,
    FONT_SIZE,
    SMALL_FONT_SIZE,
    WIDTH,
    StyledFigure,
    printable,
)

MARGIN = 0.06
INNER_WIDTH = WIDTH - 2 * MARGIN
GAP = 0.07
LINE = 0.15  # The height of a line of text.

ATTENTION_COLOURS, SIMILARITY_COLOURS = "inferno", "viridis"

_BLANK = np.full((120, 160, 3), 224, np.uint8)
_PIXELS_PER_INCH = 200
_OPACITY = 0.62
_OUTLINED_BOXES = 3


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> tuple[float, float]:
        return self.left + self.width / 2, self.top + self.height / 2

    def fitted(self, aspect: float) -> "Box":
        """The largest box with this ratio of width to height, centred in this one."""
        width = min(self.width, self.height * aspect)
        x, y = self.centre
        return Box(x - width / 2, y - width / aspect / 2, width, width / aspect)


class Sheet:
    def __init__(self) -> None:
        self._figure = StyledFigure()
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._axes.set_autoscale_on(False)

    def finish(self, bottom: float) -> Figure:
        self._figure.set_size_inches(WIDTH, bottom + MARGIN)
        self._axes.set(xlim=(0, WIDTH), ylim=(bottom + MARGIN, 0))
        return self._figure

    def image(self, box: Box, pixels: np.ndarray) -> None:
        extent = (box.left, box.right, box.bottom, box.top)
        self._axes.imshow(pixels, extent=extent, aspect="auto", interpolation="bilinear")

    def rectangle(self, box: Box, **style: Any) -> None:
        self._axes.add_artist(Rectangle((box.left, box.top), box.width, box.height, **style))

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Writes one line, whose middle is at height `y`."""
        # Matplotlib would centre each string's own ink, and so misalign neighbouring words.
        baseline = y + 0.34 * style.get("size", FONT_SIZE) / 72
        self._axes.text(x, baseline, printable(text), **style)

    def paragraph(
        self,
        box: Box,
        text: str,
        is_marked: Callable[[str], bool] = lambda word: False,
        size: float = FONT_SIZE,
        **style: Any,
    ) -> float:
        """Wraps text to the box's width, ending in "…" if it is too tall. Returns its bottom."""
        spacing = LINE * size / FONT_SIZE
        lines = list(_wrapped(printable(text), is_marked, box.width, size))
        if len(lines) > (most := max(1, round(box.height / spacing))):
            lines = [*lines[: most - 1], [*lines[most - 1][:-1], ("…", False)]]
        for number, line in enumerate(lines):
            x, y = box.left, box.top + (number + 0.5) * spacing
            for marked, words in itertools.groupby(line, key=lambda word: word[1]):
                phrase = " ".join(word for word, _ in words)
                emphasis = {"color": BLUE, "weight": "bold"} if marked else {}
                self.text(x, y, phrase, size=size, **style | emphasis)
                x += text_width(phrase, size, marked) + _space(size)
        return box.top + len(lines) * spacing

    def colour_bar(self, box: Box, colours: str, low: float, high: float) -> float:
        """A horizontal bar with its two ends labelled beside it. Returns its bottom."""
        labels = _distinct_labels(low, high)
        left, right = (text_width(label, SMALL_FONT_SIZE) + 0.04 for label in labels)
        bar = Box(box.left + left, box.centre[1] - 0.035, box.width - left - right, 0.07)
        self.image(bar, colormaps[colours](np.linspace(0, 1, 256)[None], bytes=True))
        self.rectangle(bar, fill=False, edgecolor=FAINT_INK, linewidth=0.3)
        style: dict[str, Any] = {"size": SMALL_FONT_SIZE, "color": FAINT_INK}
        self.text(box.left, box.centre[1], labels[0], **style)
        self.text(box.right, box.centre[1], labels[1], ha="right", **style)
        return box.bottom


def columns(count: int, top: float, height: float = 0, gap: float = GAP) -> list[Box]:
    """Equal boxes across the sheet."""
    width = (INNER_WIDTH - (count - 1) * gap) / count
    return [Box(MARGIN + place * (width + gap), top, width, height) for place in range(count)]


@functools.lru_cache(maxsize=4096)
def text_width(text: str, size: float = FONT_SIZE, bold: bool = False) -> float:
    font = FontProperties(size=size, weight="bold" if bold else "normal")
    return text_to_path.get_text_width_height_descent(printable(text), font, False)[0] / 72


def shortened(text: str, width: float, size: float = FONT_SIZE) -> str:
    if text_width(text, size) <= width:
        return text
    return text[: _letters_within(text, width - text_width("…", size), size, False)] + "…"


def _letters_within(text: str, width: float, size: float, bold: bool) -> int:
    ends = itertools.accumulate(text_width(letter, size, bold) for letter in text)
    return max(1, sum(1 for _ in itertools.takewhile(lambda end: end <= width, ends)))


def _space(size: float) -> float:
    return 0.32 * size / 72


def _wrapped(
    text: str, is_marked: Callable[[str], bool], width: float, size: float
) -> Iterator[list[tuple[str, bool]]]:
    line: list[tuple[str, bool]] = []
    used = 0.0
    for word in text.split():
        marked = is_marked(word)
        while word:  # A script without spaces has words longer than a line.
            fits = text_width(word, size, marked) <= width
            cut = len(word) if fits else _letters_within(word, width, size, marked)
            part, word = word[:cut], word[cut:]
            if line and used + text_width(part, size, marked) > width:
                yield line
                line, used = [], 0.0
            line.append((part, marked))
            used += text_width(part, size, marked) + _space(size)
    if line:
        yield line


def _distinct_labels(low: float, high: float) -> tuple[str, str]:
    """The two numbers with as few digits as tell them apart."""
    candidates = [(f"{low:.{digits}g}", f"{high:.{digits}g}") for digits in (2, 3, 4)]
    return next((labels for labels in candidates if labels[0] != labels[1]), candidates[0])


@dataclasses.dataclass(frozen=True)
class Regions:
    """Where on an image each of `[H, W]` values lies: in a grid cell, or in a detector's box."""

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
