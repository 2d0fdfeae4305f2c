"""Which type of change a model states, against which took place."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxcap.report.charts import Padding, chart_grid
from jaxcap.report.gallery import Outcome
from jaxcap.report.record import Record
from jaxcap.report.sheet import shortened
from jaxcap.report.style import INK, SMALL_FONT_SIZE, WIDTH, printable, styled
from jaxcap.scenes.scene import CHANGE_TYPES

_STATED = (*CHANGE_TYPES, None)
_PADDING = Padding(left=0.78, right=0.62, top=0.25, bottom=0.68)


def confusion_counts(outcomes: Iterable[Outcome]) -> np.ndarray:
    """`[true types, stated types + 1]`. The last column counts captions with no single type."""
    counts = np.zeros((len(CHANGE_TYPES), len(_STATED)), int)
    for outcome in outcomes:
        if outcome.true_type:
            counts[CHANGE_TYPES.index(outcome.true_type), _STATED.index(outcome.stated_type)] += 1
    return counts


@styled()
def draw_confusion(records: Sequence[Record]) -> Figure | None:
    counted = [(r, confusion_counts(r.gallery.outcomes.values())) for r in records if r.gallery]
    if not (counted := [(record, counts) for record, counts in counted if counts.any()]):
        return None
    shown = [record for record, _ in counted]
    figure, charts = chart_grid(shown, len(shown), 2, (WIDTH / 2, 2.73), _PADDING, legend=False)
    for (record, counts), chart in zip(counted, charts, strict=True):
        _draw_matrix(figure, chart, counts)
        if len(records) > 1:
            chart.set_title(shortened(printable(record.name), WIDTH / 2 - 0.6), y=1)
    return figure


def _draw_matrix(figure: Figure, chart: Axes, counts: np.ndarray) -> None:
    shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
    cells = chart.pcolormesh(shares, cmap="Blues", vmin=0, vmax=100, edgecolor="white", lw=0.5)
    for (row, column), count in np.ndenumerate(counts):
        if count:
            colour = "white" if shares[row, column] > 60 else INK
            place = (column + 0.5, row + 0.5)
            chart.text(*place, str(count), ha="center", va="center", size=6.5, color=colour)
    stated = [kind or "unclear" for kind in _STATED]
    ticks = np.arange(len(stated)) + 0.5
    chart.set_xticks(ticks, stated, rotation=40, ha="right", rotation_mode="anchor")
    chart.set_yticks(ticks[:-1], CHANGE_TYPES)
    chart.set(xlabel="Stated change", ylabel="True change", ylim=(len(counts), 0))
    chart.tick_params(length=0)
    chart.spines[:].set_visible(False)
    bar = figure.colorbar(cells, cax=chart.inset_axes((1.04, 0, 0.04, 1)), ticks=[0, 50, 100])
    bar.set_label("Share of the row (%)", size=SMALL_FONT_SIZE, labelpad=0)
    bar.outline.set_visible(False)
