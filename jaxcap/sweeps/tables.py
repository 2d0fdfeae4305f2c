"""A summary as Markdown, LaTeX and CSV."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.files import write_text
from jaxcap.report.style import label, printable
from jaxcap.sweeps.summary import RowSummary, Summary
from jaxcap.tables import write_csv

_NOTHING = "–"
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&~$#]")
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    # After the end of a line, these would be read as its options.
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "−": "$-$",
        "×": r"$\times$",
        "²": r"\textsuperscript{2}",
        "–": "--",
    }
)


def table_files(folder: Path, name: str) -> list[Path]:
    """All that `write_tables` may write or delete."""
    return [folder / (name + end) for end in (".md", ".tex", ".csv", "-differences.csv")]


def write_tables(summary: Summary, folder: Path, name: str) -> list[Path]:
    markdown, latex, csv, differences = table_files(folder, name)
    write_text(markdown, as_markdown(summary))
    write_text(latex, as_latex(summary))
    header, *rows = as_numbers(summary)
    write_csv(csv, header, rows)
    if not summary.comparisons():
        differences.unlink(missing_ok=True)
        return [markdown, latex, csv]
    header, *rows = differences_as_numbers(summary)
    write_csv(differences, header, rows)
    return [markdown, latex, csv, differences]


def as_cells(summary: Summary) -> list[list[str]]:
    """The header and the rows, as people read them."""
    rows = summary.rows
    columns = [["Model", *(row.name for row in rows)], ["n", *map(_count, rows)]]
    if len({row.steps for row in rows}) > 1:
        columns.append(["Steps", *(f"{row.steps:,}" for row in rows)])
    for metric in summary.sweep.metrics:
        columns.append([label(metric), *(_score(row, metric) for row in rows)])
        if any(metric in row.paper for row in rows):
            printed = (row.paper.get(metric, _NOTHING) for row in rows)
            columns.append([f"{label(metric)} (paper)", *printed])
    return [list(map(printable, line)) for line in zip(*columns, strict=True)]


def differences_as_cells(summary: Summary) -> list[list[str]]:
    metrics = summary.sweep.metrics
    lines = [["Model", "Minus", *map(label, metrics)]]
    for row, other in summary.comparisons():
        lines.append([row.name, other.name, *(_difference(row, other, m) for m in metrics)])
    return [list(map(printable, line)) for line in lines]


def tables_of(summary: Summary) -> list[list[list[str]]]:
    """The scores, and the differences if the file asks for any."""
    return [as_cells(summary)] + [differences_as_cells(summary)] * bool(summary.comparisons())


def as_markdown(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    lines = [f"## {escaped(summary.sweep.title)}", ""]
    for header, *rows in tables_of(summary):
        lines += [line(header), "|---|" + "---:|" * (len(header) - 1), *map(line, rows), ""]
    return "\n".join([*lines, *map(escaped, summary.notes()), ""])


def as_latex(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(_LATEX_SIGNS)

    def line(cells: Sequence[str]) -> str:
        return f"    {' & '.join(map(escaped, cells))} \\\\"

    caption = " ".join([summary.sweep.title.removesuffix(".") + ".", *summary.notes()])
    lines = [
        r"% Needs \usepackage{adjustbox, booktabs}.",
        r"\begin{table*}",
        r"  \centering",
        rf"  \caption{{{escaped(caption)}}}",
    ]
    for place, (header, *rows) in enumerate(tables_of(summary)):
        lines += [r"  \par\medskip"] * bool(place) + [
            r"  \begin{adjustbox}{max width=\linewidth}",
            rf"  \begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
            r"    \toprule",
            line(header),
            r"    \midrule",
            *map(line, rows),
            r"    \bottomrule",
            r"  \end{tabular}",
            r"  \end{adjustbox}",
        ]
    return "\n".join([*lines, r"\end{table*}", ""])


def as_numbers(summary: Summary) -> list[list[str]]:
    """The header and the rows, with one number in a cell."""
    parts = ("", "_deviation", "_low", "_high", "_paper")
    scores = [metric + part for metric in summary.sweep.metrics for part in parts]
    lines = [["name", "split", "steps", "n", "diverged", *scores]]
    for row in summary.rows:
        line = [row.name, summary.split, *map(str, (row.steps, len(row.scored), row.diverged))]
        for metric in summary.sweep.metrics:
            numbers: list[float | None] = [None] * 4
            if found := row.estimate(metric):
                numbers = [found.mean, found.deviation, *(found.interval or (None, None))]
            line += ["" if number is None else f"{number:.4f}" for number in numbers]
            line.append(row.paper.get(metric, ""))
        lines.append(line)
    return lines


def differences_as_numbers(summary: Summary) -> list[list[str]]:
    lines = [["name", "minus", "split", "metric", "difference", "low", "high"]]
    for (row, other), metric in itertools.product(summary.comparisons(), summary.sweep.metrics):
        if found := row.minus(other, metric):
            interval = [f"{end:.4f}" for end in found.interval] if found.interval else ["", ""]
            named = [row.name, other.name, summary.split, metric]
            lines.append([*named, f"{found.mean:.4f}", *interval])
    return lines


def _difference(row: RowSummary, other: RowSummary, metric: str) -> str:
    if (found := row.minus(other, metric)) is None:
        return _NOTHING
    show = "{:+z.2f}".format if metric == "cider_rank" else "{:+z.1f}".format
    interval = f" ({', '.join(map(show, found.interval))})" if found.interval else ""
    return (show(found.mean) + interval).replace("-", "−")


def _count(row: RowSummary) -> str:
    done = len(row.scored)
    count = str(done) if done == row.seeds else f"{done} of {row.seeds}"
    return f"{count}, {row.diverged} diverged" if row.diverged else count


def _score(row: RowSummary, metric: str) -> str:
    if (found := row.estimate(metric)) is None:
        return _NOTHING
    show = "{:.2f}".format if metric == "cider_rank" else "{:.1f}".format
    if found.deviation is not None:
        return f"{show(found.mean)} ± {show(found.deviation)}"
    interval = f" ({', '.join(map(show, found.interval))})" if found.interval else ""
    return show(found.mean) + interval
