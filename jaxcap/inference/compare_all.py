"""Comparing all the pairs of a table or a folder, and writing the results and their masks.

Each result is kept in the cache under a name made of all that decides it. That is how work resumes
after a kill, and why another format of the same results costs no comparison.
"""

import collections
import contextlib
import json
import logging
import re
import uuid
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from PIL import Image

from jaxcap.base.cache import cache_folder, fingerprint, read_cached
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, absolute, as_path, replacing, write_text
from jaxcap.base.outputs import Outputs
from jaxcap.base.progress import progress_bar
from jaxcap.config import Columns, load_config
from jaxcap.config.loading import Overrides, parse_overrides
from jaxcap.features.source import Entry, contents_of, photo_entry
from jaxcap.images.listing import files_under, is_photo
from jaxcap.inference import bulk_output
from jaxcap.inference.bulk_input import BulkInput, InputRow, read_input
from jaxcap.inference.comparer import Comparer
from jaxcap.inference.comparison import Comparison
from jaxcap.tables.writing import Cell

if TYPE_CHECKING:
    from jaxcap.inference.run import Run

logger = logging.getLogger(__name__)

_CACHE_VERSION = 1
_VERDICTS = {True: "changed", None: "not of the same place", False: "unchanged"}
_UNREAD = "with a missing or broken file"

Shape = Sequence[int]  # An image's height and width.


class _Pixels:
    """As much of a `FeatureSource` as `read_input` needs."""

    def files_in(self, folder: Path) -> list[Path]:
        return list(filter(is_photo, files_under(folder)))

    def open_files(self, images: Sequence[Any]) -> list[list[Entry]]:
        return [[photo_entry(image, Image.Image.copy)] for image in images]


def compare_all(
    table_or_folder: PathLike,
    out: PathLike,
    *,
    sensitivity: float = 0.5,
    model: PathLike | None = None,
    run: "Run | None" = None,
    masks: PathLike | None = None,
    overrides: Overrides = (),
    overwrite: bool = False,
) -> list[Comparison]:
    """Compares each pair of a table or a folder, and writes the file `out`.

    That is `.csv` or `.xlsx`, which keep a table's columns, `.json` or `.html`. Called again, it
    does only what is unfinished or has changed.

    Args:
      masks: A folder for each pair's mask.
      overrides: The table's `data.columns.*`, `data.encoding` and `data.images`.
      overwrite: Whether to replace files other than its own unedited output.

    Returns:
      A comparison for each row. One whose file is missing or broken has only an `error`.
    """
    path, out = as_path(table_or_folder), as_path(out)
    training_data = run.config.data.path if run else None
    bulk_output.check_output(out, path, training_data, (*bulk_output.SUFFIXES, ".html"))
    comparer = Comparer(sensitivity=sensitivity, model=model, run=run)
    source: Any = _Pixels()
    bulk = read_input(path, source, 2, *_table_format(overrides, run))
    rows = {row.addresses: row for row in bulk.rows}  # A pair that is listed twice counts once.
    mask_files = {pair: mask_file(masks, *pair) for pair in rows} if masks else {}
    if mask_files:
        bulk_output.check_writable(next(iter(mask_files.values())), "--masks")
    inputs = [*bulk_output.input_files(bulk), *filter(None, (run.path if run else None, model))]
    outputs = Outputs("compare", [out, *mask_files.values()], inputs=inputs, overwrite=overwrite)

    results = dict(zip(rows, _resume(comparer, list(rows.values())), strict=True))
    errors = [result.error for result, _ in results.values() if result.error]
    if len(errors) == len(results):
        raise InputError(f"Nothing in {path} can be compared. {errors[0]}")
    for error in errors:
        logger.warning("Skipped: %s", error)
    comparisons = [results[row.addresses][0] for row in bulk.rows]
    with outputs.writing():
        for pair, file in mask_files.items():
            if not results[pair][0].error:
                write_mask(file, *results[pair])
        _write(out, bulk, comparisons, mask_files)
    logger.info("Compared into %s. %s", out, _summary(comparisons))
    return comparisons


def _table_format(overrides: Overrides, run: "Run | None") -> tuple[Any, ...]:
    for key in parse_overrides(overrides):
        if not key.startswith(("data.columns.", "data.encoding", "data.images")):
            raise InputError(
                f"Comparing takes data.columns.*, data.encoding and data.images, and not {key}."
            )
    data = load_config("custom/change", overrides).data
    known = [run.config.data.columns] if run and data.columns == Columns() else []
    return [*known, data.columns], data.encoding, data.images


def _resume(comparer: Comparer, rows: Sequence[InputRow]) -> list[tuple[Comparison, Shape]]:
    contents_of([image for row in rows for image in row.images])  # In threads.
    folder = cache_folder() / "captions" / fingerprint([_CACHE_VERSION, comparer.fingerprint()])
    # An image without a digest must not pass for another such.
    keys = ([image.content or uuid.uuid4().hex for image in row.images] for row in rows)
    files = [folder / f"{fingerprint(key)}.json" for key in keys]
    are_done = [file.exists() for file in files]
    if done := sum(are_done):
        logger.info("%d of %d are compared already.", done, len(rows))
    results = []
    with progress_bar("Comparing", len(rows), "pair", initial=done) as bar:
        for row, file, is_done in zip(rows, files, are_done, strict=True):
            results.append(_result(comparer, row, file))
            bar.update(not is_done)
    return results


def _result(comparer: Comparer, row: InputRow, file: Path) -> tuple[Comparison, Shape]:
    """The row's comparison and its after image's shape, which `file` keeps."""
    before, after = row.addresses
    if not (stored := file.exists() and read_cached(file)):
        try:
            old, new = (image.load() for image in row.images)
        except InputError as fault:
            return Comparison(before, after, None, None, "", error=str(fault)), ()
        stored = {"comparison": comparer.compare(old, new).to_stored(), "shape": new.size[::-1]}
        with contextlib.suppress(OSError):  # Without a cache it works, but does not resume.
            write_text(file, json.dumps(stored))
    names = {"before": before, "after": after}
    return Comparison.from_stored(stored["comparison"] | names), stored["shape"]


def mask_file(folder: PathLike, before: str, after: str) -> Path:
    """Named after the after image and both paths, since many pairs have an `after.jpg`."""
    stem = re.sub(r"[^\w-]+", "_", PurePath(after).stem)[:40]
    paths = [str(absolute(image, follow_links=False)) for image in (before, after)]
    return as_path(folder) / f"{stem}-{fingerprint(paths)}.png"


def write_mask(file: Path, comparison: Comparison, shape: Shape) -> None:
    """White where the after image, which has that `shape`, changed."""
    canvas = Image.new("L", (shape[1], shape[0]))
    for change in comparison.changes:
        left, top, right, bottom = change.mask_box
        size = (max(right - left, 1), max(bottom - top, 1))
        canvas.paste(255, (left, top), Image.fromarray(change.mask).resize(size))
    with replacing(file) as temporary:
        canvas.save(temporary)


def cells_of(comparison: Comparison) -> dict[str, Cell]:
    """A table's cells. Semicolons part several changes, of which the surest comes first."""
    fields = comparison.to_json()
    cells = {name: fields[name] for name in ("changed", "confidence", "caption")}
    for name in ("kind", "object", "box_before", "box_after"):
        cells[name] = "; ".join(str(change[name]) for change in fields["changes"]) or None
    return cells


def _write(
    out: Path, bulk: BulkInput, comparisons: Sequence[Comparison], masks: dict[Any, Path]
) -> None:
    if out.suffix.lower() == ".html":
        return write_text(out, _page(bulk, comparisons, masks))
    is_json = out.suffix.lower() == ".json"
    records = []
    for each in comparisons:
        records.append(each.to_json() if is_json else cells_of(each))
        if masks:
            records[-1]["mask"] = None if each.error else str(masks[each.before, each.after])
        if not is_json:
            records[-1]["error"] = each.error
    if is_json:
        return write_text(out, json.dumps(records, indent=1) + "\n")
    bulk_output.write_table(out, bulk, records, "compare")


def _page(bulk: BulkInput, comparisons: Sequence[Comparison], masks: dict[Any, Path]) -> str:
    from jaxcap.report.comparison import Pair, comparison_page, pair_titles, views

    titles = pair_titles(row.name for row in bulk.rows)

    def shown(row: InputRow, result: Comparison) -> Pair:
        cells = zip(bulk.headers, row.cells, strict=True)
        notes = [f"{header}: {cell}" for header, cell in cells if cell and not is_photo(cell)]
        if result.error:
            return Pair(result, titles[row.name], notes, {})
        if masks:
            notes.append(f"mask: {masks[row.addresses].name}")
        before, after = (image.load() for image in row.images)
        size = 800 if result.changed else 400  # Most pairs of a survey are unchanged.
        return Pair(result, titles[row.name], notes, views(result, before, after, size))

    def rank(place: int) -> tuple[bool, int, float]:
        each = comparisons[place]
        return bool(each.error), list(_VERDICTS).index(each.changed), -(each.confidence or 0)

    pairs = (shown(bulk.rows[n], comparisons[n]) for n in sorted(range(len(bulk.rows)), key=rank))
    return comparison_page(absolute(bulk.path).name, _summary(comparisons), pairs)


def _summary(comparisons: Sequence[Comparison]) -> str:
    counts = collections.Counter(_UNREAD if c.error else _VERDICTS[c.changed] for c in comparisons)
    parts = [f"{counts[name]:,} {name}" for name in (*_VERDICTS.values(), _UNREAD) if counts[name]]
    return f"Pairs: {', '.join(parts)}."
