"""Accuracy and CIDEr by how far the camera moved: VACC's Figure 3."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from jaxcap.report.charts import Padding, chart_grid
from jaxcap.report.gallery import Outcome
from jaxcap.report.record import Record
from jaxcap.report.style import WIDTH, line_style, styled

_PARTS = 10
_FEWEST_PAIRS = 2 * _PARTS  # A standard error takes two.


class Deciles(NamedTuple):
    edges: np.ndarray  # [11] cosine distances.
    means: np.ndarray  # [10, 2]: type accuracy and CIDEr.
    errors: np.ndarray  # [10, 2]: their standard errors.


def by_decile(outcomes: Iterable[Outcome]) -> Deciles | None:
    """None if too few pairs have cameras, or if all moved alike."""
    table = np.array(
        [
            (
                outcome.camera_distance,
                100 * (outcome.stated_type == outcome.true_type),
                outcome.cider,
            )
            for outcome in outcomes
            if outcome.camera_distance is not None
        ]
    )
    if len(table) < _FEWEST_PAIRS or np.ptp(table[:, 0]) < 1e-9:
        return None
    parts = np.array_split(table[np.argsort(table[:, 0], kind="stable"), 1:], _PARTS)
    return Deciles(
        np.quantile(table[:, 0], np.linspace(0, 1, _PARTS + 1)),
        np.array([part.mean(0) for part in parts]),
        np.array([part.std(0, ddof=1) / np.sqrt(len(part)) for part in parts]),
    )


@styled()
def draw_viewpoints(records: Sequence[Record]) -> Figure | None:
    known = [
        (record, deciles)
        for record in records
        if record.gallery and (deciles := by_decile(record.gallery.outcomes.values()))
    ]
    if not known:
        return None
    shown = [record for record, _ in known]
    figure, charts = chart_grid(shown, 2, 2, (WIDTH / 2, 2.5), Padding(right=0.2, bottom=0.55))
    centres, ticks = np.arange(5, 100, 10), np.arange(0, 101, 20)
    edges = known[0][1].edges
    labels = [f"{tick}%" for tick in ticks]
    if all(np.allclose(deciles.edges, edges) for _, deciles in known):
        labels = [f"{tick}%\n{edge:.3f}" for tick, edge in zip(ticks, edges[::2], strict=True)]

    for column, name in enumerate(["Type accuracy (%)", "CIDEr"]):
        chart = charts[column]
        for place, (record, deciles) in enumerate(known):
            style, means = line_style(record.number), deciles.means[:, column]
            shift = 4 * (place + 0.5) / len(known) - 2  # Keeps the runs' error bars apart.
            errors = deciles.errors[:, column]
            chart.errorbar(centres + shift, means, errors, elinewidth=0.6, **style)
            chart.axhline(means.mean(), color=style["color"], linestyle=":", linewidth=0.9)
        chart.set_xticks(ticks, labels)
        chart.set(xlabel="Cosine distance between the cameras, by percentile", ylabel=name)
        chart.locator_params("y", nbins=5)
        chart.grid(axis="y")
    return figure
