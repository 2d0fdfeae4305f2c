"""`report.html`: one file that needs no network and runs no script."""

from pathlib import Path

import jinja2

from jaxcap import __version__
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, as_path, write_text
from jaxcap.base.outputs import Outputs
from jaxcap.report import tables
from jaxcap.report.cards import example_cards
from jaxcap.report.confusion import draw_confusion
from jaxcap.report.curves import draw_curves, draw_tradeoff
from jaxcap.report.embedding import embed
from jaxcap.report.paths import without_folders
from jaxcap.report.record import GENERATED, RunLike, open_records
from jaxcap.report.style import line_style
from jaxcap.report.viewpoints import draw_viewpoints

_CHARTS = {
    "curves": draw_curves,
    "tradeoff": draw_tradeoff,
    "confusion": draw_confusion,
    "viewpoints": draw_viewpoints,
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxcap.report", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["without_folders"] = without_folders


def write_report(*runs: RunLike, out: PathLike | None = None, overwrite: bool = False) -> Path:
    """Writes the page of one run, or of several side by side, and returns its path.

    By default that is `RUN/report.html` for one run, and `comparison.html` for several.
    Another file that this did not write, or that was edited since, needs `overwrite`.
    """
    records = open_records(runs)
    default = records[0].folder.path / "report.html" if len(records) == 1 else "comparison.html"
    file = as_path(out or default)
    if file.is_dir() or file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write the report to {file}. Name a file that ends in .html.")
    inputs = [record.folder.path for record in records]
    outputs = Outputs("report", [file], inputs=inputs, overwrite=overwrite)

    figures = {name: draw(records) for name, draw in _CHARTS.items()}
    page = _TEMPLATES.get_template("page.html").render(
        version=__version__,
        records=records,
        generated=GENERATED,
        colour=lambda record: line_style(record.number)["color"],
        notes=tables.notes,
        scores=tables.score_table(records),
        leaks=list(tables.leaks(records)),
        changes=tables.change_table(records),
        settings=tables.settings(records),
        charts={name: embed(figure) for name, figure in figures.items() if figure},
        cards=list(example_cards(records)),
    )
    with outputs.writing():
        # A folder's name need not be valid Unicode.
        write_text(file, page.encode(errors="replace").decode())
    return file
