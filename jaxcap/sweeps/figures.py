"""A summary's figures, in the report's style but from stored results alone."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxcap.report.charts import Deciles, Padding, chart_grid, draw_deciles
from jaxcap.report.sheet import shortened, text_width
from jaxcap.report.style import (
    BLUE,
    FAINT_INK,
    INK,
    SMALL_FONT_SIZE,
    WIDTH,
    label,
    line_style,
    printable,
    save_figure,
    styled,
)
from jaxcap.sweeps.summary import Estimate, RowSummary, Summary

_ROW_HEIGHT, _LONGEST_NAME = 0.19, 2.0  # Inches.
_BARS = "Bars: standard deviation over seeds, or for one seed"


def figure_files(folder: Path, name: str) -> list[Path]:
    """All that `write_figures` may write or delete."""
    return [folder / f"{name}-{kind}.pdf" for kind in ("scores", "viewpoints", "tradeoff")]


def write_figures(summary: Summary, folder: Path, name: str) -> list[Path]:
    drawers, files = (draw_scores, draw_viewpoints, draw_tradeoff), []
    for file, draw in zip(figure_files(folder, name), drawers, strict=True):
        if figure := draw(summary):
            save_figure(figure, file)
            files.append(file)
        else:
            file.unlink(missing_ok=True)  # It would be of other results than the table beside it.
    return files


@styled()
def draw_scores(summary: Summary) -> Figure | None:
    """One chart for each metric, with each row's mean, its spread and its seeds."""
    rows = summary.rows
    metrics = [m for m in summary.sweep.metrics if any(row.estimate(m) for row in rows)]
    if not metrics:
        return None
    names = [shortened(printable(row.name), _LONGEST_NAME, SMALL_FONT_SIZE) for row in rows]
    left = max(text_width(name, SMALL_FONT_SIZE) for name in names) + 0.2
    size = (WIDTH / 2, len(rows) * _ROW_HEIGHT + 0.7)
    padding = Padding(left=left, right=0.15, top=0.08, bottom=0.62)
    figure, charts = _grid(rows, len(metrics), size, padding, legend=False)
    has_paper = False
    for metric, chart in zip(metrics, charts, strict=True):
        for place, row in enumerate(rows):
            if found := row.estimate(metric):
                chart.errorbar(found.mean, place, xerr=_bar(found), color=BLUE, marker="o")
                if len(seeds := found.values) > 1:
                    chart.plot(seeds, [place] * len(seeds), "|", color=INK, ms=6, mew=0.7, zorder=3)
            if metric in row.paper:
                chart.plot(float(row.paper[metric]), place, "D", color=FAINT_INK, mfc="none")
                has_paper = True
        chart.set_yticks(range(len(rows)), names)
        chart.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"{label(metric)} on {summary.split}")
        chart.locator_params("x", nbins=4)
        chart.grid(axis="x")
    marks = "Ticks: seeds." + (" Diamonds: the paper's figures." if has_paper else "")
    _explain(figure, f"{_BARS} its 95% interval.\n{marks}")
    return figure


@styled()
def draw_viewpoints(summary: Summary) -> Figure | None:
    """Type accuracy and CIDEr by decile of the cameras' cosine distance: VACC's Figure 3."""
    rows = _chosen(summary, lambda row: all(one.by_camera_distance for one in row.scored))
    if not rows:
        return None
    figure, charts = _grid(rows, 2, (WIDTH / 2, 2.6), Padding(right=0.2, bottom=0.68))
    draw_deciles(charts, {row.number: _deciles(row) for row in rows})
    _explain(figure, f"{_BARS} its standard error. Dotted: the mean.")
    return figure


@styled()
def draw_tradeoff(summary: Summary) -> Figure | None:
    """Each row's CIDEr against its DisWordRate: GdisCap's Figure 3."""
    rows = _chosen(summary, lambda row: row.estimate("cider") and row.estimate("dis_word_rate"))
    if not rows:
        return None
    curves: dict[str, list[RowSummary]] = {}
    for row in rows:
        curves.setdefault(row.curve or row.name, []).append(row)
    entries = [
        dataclasses.replace(members[0], name=name, number=number)
        for number, (name, members) in enumerate(curves.items())
    ]
    figure, (chart,) = _grid(entries, 1, (5.2, 3.6), Padding(right=0.3, bottom=0.57))
    for number, members in enumerate(curves.values()):
        members.sort(key=lambda row: row.results[0].method["decode.distinctiveness"])
        rates, ciders = (
            [cast(Estimate, row.estimate(name)) for row in members]
            for name in ("dis_word_rate", "cider")
        )
        x, y = ([found.mean for found in axis] for axis in (rates, ciders))
        xerr, yerr = (np.hstack(list(map(_bar, axis))) for axis in (rates, ciders))
        chart.errorbar(x, y, xerr=xerr, yerr=yerr, elinewidth=0.6, **line_style(number))
    if {"dis_word_rate", "cider"} <= (human := summary.human()).keys():
        point = (human["dis_word_rate"], human["cider"])
        chart.plot(*point, "*", color=INK, ms=8)
        chart.annotate("Human", point, (0, -11), textcoords="offset points", ha="center")
    chart.set(xlabel=f"DisWordRate on {summary.split} (%)", ylabel=f"CIDEr on {summary.split}")
    chart.locator_params(nbins=5)
    chart.grid()
    _explain(figure, f"{_BARS} its 95% interval.")
    return figure


def _chosen(summary: Summary, can_draw: Callable[[RowSummary], object]) -> list[RowSummary]:
    """The file's `figure_rows` that have what a figure needs, numbered for their colours."""
    named = (row for row in summary.rows if row.name in summary.sweep.figure_rows)
    rows = (row for row in named if row.scored and can_draw(row))
    return [dataclasses.replace(row, number=number) for number, row in enumerate(rows)]


def _grid(
    rows: Sequence[RowSummary],
    count: int,
    size: tuple[float, float],
    padding: Padding,
    legend: bool = True,
) -> tuple[Figure, list[Axes]]:
    # A row has all that the grid reads of a run: `name`, `number` and `is_generated`.
    records = [row for row in rows if row.scored]
    return chart_grid(cast(Any, records), count, 2, size, padding, legend=legend)


def _deciles(row: RowSummary) -> Deciles:
    seeds = [one.by_camera_distance for one in row.scored if one.by_camera_distance]
    edges, means, errors = (np.array([one[field] for one in seeds]) for field in Deciles._fields)
    return Deciles(edges, means.mean(0), means.std(0, ddof=1) if len(seeds) > 1 else errors[0])


def _bar(found: Estimate) -> Any:
    """The lengths below and above the mean, as a column."""
    if found.interval is None:
        return [[found.deviation or 0]] * 2
    low, high = found.interval
    return [[max(found.mean - low, 0)], [max(high - found.mean, 0)]]


def _explain(figure: Figure, text: str) -> None:
    width, height = figure.get_size_inches()
    figure.text(0.06 / width, 0.05 / height, text, size=6, color=FAINT_INK)
