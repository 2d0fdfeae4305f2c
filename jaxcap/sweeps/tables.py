"""A summary as Markdown, LaTeX and CSV."""

import re
from collections.abc import Sequence
from pathlib import Path

from jaxcap.files import write_text
from jaxcap.report.labels import label
from jaxcap.report.style import printable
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


def write_tables(summary: Summary, folder: Path, name: str) -> list[Path]:
    markdown, latex, csv = (folder / f"{name}.{suffix}" for suffix in ("md", "tex", "csv"))
    write_text(markdown, as_markdown(summary))
    write_text(latex, as_latex(summary))
    header, *rows = as_numbers(summary)
    write_csv(csv, header, rows)
    return [markdown, latex, csv]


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


def as_markdown(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    header, *rows = as_cells(summary)
    table = [line(header), "|---|" + "---:|" * (len(header) - 1), *map(line, rows)]
    notes = map(escaped, summary.notes())
    return "\n".join([f"## {escaped(summary.sweep.title)}", "", *table, "", *notes, ""])


def as_latex(summary: Summary) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(_LATEX_SIGNS)

    def line(cells: Sequence[str]) -> str:
        return f"    {' & '.join(map(escaped, cells))} \\\\"

    header, *rows = as_cells(summary)
    caption = " ".join([summary.sweep.title.removesuffix(".") + ".", *summary.notes()])
    lines = [
        r"% Needs \usepackage{adjustbox, booktabs}.",
        r"\begin{table*}",
        r"  \centering",
        rf"  \caption{{{escaped(caption)}}}",
        r"  \begin{adjustbox}{max width=\linewidth}",
        rf"  \begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"    \toprule",
        line(header),
        r"    \midrule",
        *map(line, rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"  \end{adjustbox}",
        r"\end{table*}",
    ]
    return "\n".join([*lines, ""])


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
