"""A page on which pictures and text are placed in inches from the top left corner.

One set of axes holds it all, since a set for each picture would take most of the drawing time.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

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
