"""The charts of one run or several: curves, the trade-off, confusion and viewpoints."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from jaxcap.report.gallery import Outcome
from jaxcap.report.record import GENERATED, Record
from jaxcap.report.sheet import LINE, shortened, text_width
from jaxcap.report.style import (
    FAINT_INK,
    INK,
    SMALL_FONT_SIZE,
    WIDTH,
    StyledFigure,
    label,
    line_style,
    printable,
    styled,
)
from jaxcap.scenes.scene import CHANGE_TYPES

_VALIDATED = (
    "cider",
    "bleu_4",
    "change_type_accuracy",
    "change_object_accuracy",
    "dis_word_rate",
    "cider_rank",
    "caption_recall_10",
    "image_recall_10",
)
_FIRST, _LAST = ("loss", "reward", "cross_entropy"), ("gradient_norm", "learning_rate")
_CURVES_ACROSS = 4
_MOST_MARKED_POINTS = 12

_STATED = (*CHANGE_TYPES, None)


class Padding(NamedTuple):
    """The inches round each chart."""

    left: float = 0.55
    right: float = 0.12
    top: float = 0.12
    bottom: float = 0.42


_MATRIX_PADDING = Padding(left=0.78, right=0.62, top=0.25, bottom=0.68)

_PARTS = 10
_FEWEST_PAIRS = 2 * _PARTS  # A standard error takes two.


class Deciles(NamedTuple):
    edges: np.ndarray  # [11] cosine distances, or [seeds, 11].
    means: np.ndarray  # [10, 2]: type accuracy and CIDEr.
    errors: np.ndarray  # [10, 2]: their standard errors.


def chart_grid(
    records: Sequence[Record],
    count: int,
    across: int,
    size: tuple[float, float],
    padding: Padding,
    *,
    legend: bool = True,
) -> tuple[Figure, list[Axes]]:
    """`count` charts, each of `size` with its padding, under a legend if there are several runs.

    Sizes are fixed in inches, since Matplotlib's layout engines draw everything twice.
    """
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


@styled()
def draw_curves(records: Sequence[Record]) -> Figure | None:
    if not (tags := _tags(records)):
        return None
    padding = Padding(left=0.45, right=0.12, top=0.25, bottom=0.38)
    figure, charts = chart_grid(
        records, len(tags), _CURVES_ACROSS, (WIDTH / _CURVES_ACROSS, 1.55), padding
    )
    last_step = max(max(curve) for record in records for curve in record.curves.values())
    for tag, chart in zip(tags, charts, strict=True):
        for record in records:
            if curve := record.curves.get(tag):
                style = line_style(record.number)
                style["markersize"] = 2.5 if len(curve) <= _MOST_MARKED_POINTS else 0
                chart.plot(list(curve), list(curve.values()), clip_on=False, **style)
        stage, _, name = tag.partition("/")
        # A fixed height spares Matplotlib from measuring all the ticks for each title.
        chart.set_title(label(name) + (", val" if stage == "val" else ""), y=1, pad=5)
        chart.set_xlabel("Step", labelpad=2)
        chart.set_xlim(0, last_step)
        chart.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 2.5, 5, 10]))
        if last_step >= 10_000:
            chart.xaxis.set_major_formatter(EngFormatter(sep=""))
        chart.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        chart.yaxis.set_major_formatter(_short)
        chart.grid(axis="y")
    return figure


@styled()
def draw_tradeoff(records: Sequence[Record]) -> Figure | None:
    """CIDEr against DisWordRate at each validation: GdisCap's Figure 3."""
    records = [r for r in records if {"val/cider", "val/dis_word_rate"} <= r.curves.keys()]
    if not records:
        return None
    figure, (chart,) = chart_grid(records, 1, 1, (3.9, 2.9), Padding(right=0.2))
    for record in records:
        ciders, rates = record.curves["val/cider"], record.curves["val/dis_word_rate"]
        points = {step: (rates[step], ciders[step]) for step in rates if step in ciders}
        style = line_style(record.number)
        chart.plot(*zip(*points.values(), strict=True), **style)
        for step in {min(points), max(points)}:
            chart.annotate(
                f"step {step:,}",
                points[step],
                (0, 5 if step == max(points) else -10),
                textcoords="offset points",
                ha="center",
                size=6,
                color=style["color"],
            )
    chart.margins(0.14)
    chart.set(xlabel="DisWordRate on validation (%)", ylabel="CIDEr on validation")
    chart.locator_params(nbins=5)
    chart.grid()
    return figure


def _tags(records: Sequence[Record]) -> list[str]:
    """Every training curve, and the validation scores that papers lead with."""
    logged = dict.fromkeys(tag for record in records for tag in record.curves)
    rates = {rate for r in records for rate in r.curves.get("train/learning_rate", {}).values()}
    if len(rates) == 1:  # The settings say as much.
        del logged["train/learning_rate"]
    best = (record.config.get("train.best_metric") for record in records)
    terms = [tag.removeprefix("train/") for tag in logged if tag.startswith("train/")]
    trained = (*_FIRST, *(name for name in terms if name not in _LAST), *_LAST)
    wanted = [*(f"val/{n}" for n in (*best, *_VALIDATED)), *(f"train/{n}" for n in trained)]
    return [tag for tag in dict.fromkeys(wanted) if tag in logged]


def _short(value: float, _: float) -> str:
    text = f"{value:.0e}".replace("e-0", "e-") if 0 < abs(value) < 1e-3 else f"{value:.4g}"
    return text.replace("-", "−")


def confusion_counts(outcomes: Iterable[Outcome]) -> np.ndarray:
    """`[true types, stated types + 1]`. The last column counts captions with no single type."""
    counts = np.zeros((len(CHANGE_TYPES), len(_STATED)), int)
    for outcome in outcomes:
        if outcome.true_type:
            counts[CHANGE_TYPES.index(outcome.true_type), _STATED.index(outcome.stated_type)] += 1
    return counts


@styled()
def draw_confusion(records: Sequence[Record]) -> Figure | None:
    """Which type of change a model states, against which took place."""
    counted = [(r, confusion_counts(r.gallery.outcomes.values())) for r in records if r.gallery]
    if not (counted := [(record, counts) for record, counts in counted if counts.any()]):
        return None
    shown = [record for record, _ in counted]
    figure, charts = chart_grid(
        shown, len(shown), 2, (WIDTH / 2, 2.73), _MATRIX_PADDING, legend=False
    )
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


def by_decile(outcomes: Iterable[Outcome]) -> Deciles | None:
    """None if too few pairs have cameras, or if all moved alike."""
    known = [outcome for outcome in outcomes if outcome.camera_distance is not None]
    table = np.array(
        [(o.camera_distance, 100 * (o.stated_type == o.true_type), o.cider) for o in known]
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
    """Accuracy and CIDEr by how far the camera moved: VACC's Figure 3."""
    known = [
        (record, deciles)
        for record in records
        if record.gallery and (deciles := by_decile(record.gallery.outcomes.values()))
    ]
    if not known:
        return None
    shown = [record for record, _ in known]
    figure, charts = chart_grid(shown, 2, 2, (WIDTH / 2, 2.5), Padding(right=0.2, bottom=0.55))
    draw_deciles(charts, {record.number: deciles for record, deciles in known})
    return figure


def draw_deciles(charts: Sequence[Axes], curves: Mapping[int, Deciles]) -> None:
    """Type accuracy in the first chart and CIDEr in the second. A curve's key sets its colour."""
    centres, ticks = np.arange(5, 100, 10), np.arange(0, 101, 20)
    edges = np.vstack([deciles.edges for deciles in curves.values()])
    labels = [f"{tick}%" for tick in ticks]
    if np.allclose(edges, edges[0]):
        labels = [f"{tick}%\n{edge:.3f}" for tick, edge in zip(ticks, edges[0, ::2], strict=True)]

    for column, name in enumerate(["Type accuracy (%)", "CIDEr"]):
        chart = charts[column]
        for place, (number, deciles) in enumerate(curves.items()):
            style, means = line_style(number), deciles.means[:, column]
            shift = 4 * (place + 0.5) / len(curves) - 2  # Keeps the error bars apart.
            errors = deciles.errors[:, column]
            chart.errorbar(centres + shift, means, errors, elinewidth=0.6, **style)
            chart.axhline(means.mean(), color=style["color"], linestyle=":", linewidth=0.9)
        chart.set_xticks(ticks, labels)
        chart.set(xlabel="Cosine distance between the cameras, by percentile", ylabel=name)
        chart.locator_params("y", nbins=5)
        chart.grid(axis="y")
