"""A grid of charts with room for labels and a legend.

Its sizes are fixed in inches, since Matplotlib's layout engines draw everything twice.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxcap.report.record import GENERATED, Record
from jaxcap.report.sheet import LINE, text_width
from jaxcap.report.style import (
    FAINT_INK,
    SMALL_FONT_SIZE,
    WIDTH,
    StyledFigure,
    line_style,
    printable,
)


class Padding(NamedTuple):
    """The inches round each chart."""

    left: float = 0.55
    right: float = 0.12
    top: float = 0.12
    bottom: float = 0.42


def chart_grid(
    records: Sequence[Record],
    count: int,
    across: int,
    size: tuple[float, float],
    padding: Padding,
    *,
    legend: bool = True,
) -> tuple[Figure, list[Axes]]:
    """`count` charts, each of `size` with its padding, under a legend if there are several runs."""
    across = min(across, count)
    width = across * size[0]
    names = [printable(record.name) for record in records] if legend and len(records) > 1 else []
    widest = max((text_width(name, SMALL_FONT_SIZE) for name in names), default=0)
    names_across = max(1, int(min(width, WIDTH) / (widest + 0.6)))
    head = math.ceil(len(names) / names_across) * LINE + (0.08 if names else 0)
    foot = LINE if any(record.is_generated for record in records) else 0
    height = head + math.ceil(count / across) * size[1] + foot

    figure = StyledFigure(figsize=(width, height))
    if names:
        handles = [Line2D([], [], **line_style(record.number)) for record in records]
        figure.legend(handles, names, loc="upper center", ncols=names_across, borderaxespad=0.1)
    if foot:
        # A figure travels without its page, so it carries the warning itself.
        note = ("On " if all(r.is_generated for r in records) else "Partly on ") + GENERATED
        figure.text(1 - 0.06 / width, 0.05 / height, note, ha="right", size=6, color=FAINT_INK)

    inner = (size[0] - padding.left - padding.right, size[1] - padding.top - padding.bottom)
    charts = []
    for place in range(count):
        row, column = divmod(place, across)
        left, bottom = column * size[0] + padding.left, height - head - (row + 1) * size[1]
        corner = (left / width, (bottom + padding.bottom) / height)
        charts.append(figure.add_axes((*corner, inner[0] / width, inner[1] / height)))
    return figure, charts
