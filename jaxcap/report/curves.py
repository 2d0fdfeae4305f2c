"""Charts of what was logged during training."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from jaxcap.report.charts import Padding, chart_grid
from jaxcap.report.labels import label
from jaxcap.report.record import Record
from jaxcap.report.style import WIDTH, line_style, styled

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
_ACROSS = 4
_MOST_MARKED_POINTS = 12


@styled()
def draw_curves(records: Sequence[Record]) -> Figure | None:
    if not (tags := _tags(records)):
        return None
    padding = Padding(left=0.45, right=0.12, top=0.25, bottom=0.38)
    figure, charts = chart_grid(records, len(tags), _ACROSS, (WIDTH / _ACROSS, 1.55), padding)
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
