"""A caption with rows of weights under its words: the text attention of VACC's Figure 4."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps

from jaxcap.report.gallery import Illustration
from jaxcap.report.sheet import GAP, INNER_WIDTH, LINE, MARGIN, Box, Sheet, shortened, text_width
from jaxcap.report.style import FAINT_INK, INK, SMALL_FONT_SIZE

_SPEAKER_COLOURS, _CYCLE_COLOURS = "Blues", "Oranges"
_ROW = 0.165
_NARROWEST, _WIDEST = 0.4, 1.5
_MOST_NUMBERED_ROWS = 8
_KEY_WIDTH = 1.3


class _Row(NamedTuple):
    label: str
    weights: np.ndarray  # [words], from 0 to 1.
    colours: str


def draw_word_weights(sheet: Sheet, top: float, shown: Illustration) -> float:
    """Returns the bottom of what it drew. Without any weights, that is the caption alone."""
    vectors = shown.arrays.get("vectors", np.empty(0)).T
    rows = [_Row(*row, _SPEAKER_COLOURS) for row in zip(shown.vector_names, vectors, strict=True)]
    keys = {"Speaker's attention": _SPEAKER_COLOURS} if rows else {}
    if "cycle" in shown.arrays:
        rows.append(_Row("cycle module", shown.arrays["cycle"], _CYCLE_COLOURS))
        keys["Cycle module's word weight"] = _CYCLE_COLOURS
    if not rows:
        return sheet.paragraph(Box(MARGIN, top, INNER_WIDTH, 8 * LINE), shown.caption)

    labels = [shortened(row.label, _WIDEST, SMALL_FONT_SIZE) for row in rows]
    left = MARGIN + max(text_width(label, SMALL_FONT_SIZE) for label in labels) + GAP
    words = [shortened(word, _WIDEST) for word in shown.words]
    for band in _bands(words, left):
        for place, cell in band:
            sheet.text(cell.centre[0], top + _ROW / 2, words[place], ha="center")
        for label, row in zip(labels, rows, strict=True):
            top += _ROW + (0.04 if row.colours == _CYCLE_COLOURS else 0)
            sheet.text(left - GAP, top + _ROW / 2, label, ha="right", size=SMALL_FONT_SIZE)
            for place, cell in band:
                is_numbered = len(rows) <= _MOST_NUMBERED_ROWS
                _draw_cell(sheet, cell._replace(top=top), row, place, is_numbered)
        top += _ROW + GAP

    for name, colours in keys.items():
        sheet.text(left, top + LINE / 2, name, size=SMALL_FONT_SIZE, color=FAINT_INK)
        left += text_width(name, SMALL_FONT_SIZE) + GAP
        sheet.colour_bar(Box(left, top, _KEY_WIDTH - 4 * GAP, LINE), colours, 0, 1)
        left += _KEY_WIDTH
    return top + LINE


def _bands(words: list[str], left: float) -> Iterator[list[tuple[int, Box]]]:
    """Each word's place and column, in as many bands as the caption needs."""
    band: list[tuple[int, Box]] = []
    for place, word in enumerate(words):
        width = max(_NARROWEST, text_width(word) + 0.12)
        if band and band[-1][1].right + width > MARGIN + INNER_WIDTH:
            yield band
            band = []
        band.append((place, Box(band[-1][1].right if band else left, 0, width, _ROW)))
    yield band


def _draw_cell(sheet: Sheet, cell: Box, row: _Row, place: int, is_numbered: bool) -> None:
    weight = float(row.weights[place])
    sheet.rectangle(cell, facecolor=colormaps[row.colours](weight), edgecolor="white", linewidth=1)
    if is_numbered:
        colour = "white" if weight > 0.6 else INK
        sheet.text(*cell.centre, f"{weight:.2f}", ha="center", size=6, color=colour)
