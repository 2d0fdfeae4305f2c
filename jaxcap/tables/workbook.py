"""Reading Excel workbooks."""

import contextlib
import datetime
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxcap.errors import InputError
from jaxcap.files import name_or_stream
from jaxcap.tables.table import Row, Table, find_header, from_grid, is_blank, no_header

MAX_UNPACKED_BYTES = 2**28
MAX_ROWS = 2**20  # Excel's own limit.
MAX_CELLS = 20_000_000  # Empty ones too: a few bytes can put a cell far to the right.


def read_workbook(file: Path, wanted: Sequence[str]) -> Table:
    """The one visible sheet that has the wanted headers."""
    sheets = _read_sheets(file)
    found = {name: find_header(rows, wanted) for name, rows in sheets.items()}
    most = max((matches for matches, _ in found.values()), default=0)
    if not most:
        first_row = next((rows[0].cells for rows in sheets.values() if rows), ())
        raise no_header(file, wanted, ", ".join(first_row))
    name, *others = (name for name, (matches, _) in found.items() if matches == most)
    if others:
        raise InputError(
            f"{file}: the sheets {name!r} and {others[0]!r} could both be the table. "
            "Hide one, or join them and add a split column."
        )
    header, *body = sheets[name][found[name][1] :]
    return from_grid(file, header, body, f"sheet {name!r}, row")


def _read_sheets(file: Path) -> dict[str, list[Row]]:
    try:
        _check_unpacked_size(file)
        sheets = _values(file, computed=False)
        if any(_is_formula(v) for rows in sheets.values() for row in rows.values() for v in row):
            for name, rows in _values(file, computed=True).items():
                for number, results in rows.items():
                    # Without a stored result, the cell is text that a program took for a formula.
                    cells = zip(sheets[name][number], results, strict=True)
                    sheets[name][number] = [text if r is None else r for text, r in cells]
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Check the path.") from None
    except Exception as error:  # openpyxl fails with many types.
        raise InputError(
            f"Cannot read {file} as an Excel workbook ({error}). "
            "Save it again as .xlsx, without a password, or as CSV."
        ) from None
    return {name: list(_as_text(rows)) for name, rows in sheets.items()}


def _check_unpacked_size(file: Path) -> None:
    # zipfile never yields more than a member's stated size. Pictures in the sheet are not read.
    with name_or_stream(file) as source, zipfile.ZipFile(source) as archive:
        members = archive.infolist()
    is_picture = [
        member.filename.startswith("xl/media/") and member.file_size < 10 * member.compress_size
        for member in members
    ]
    size = sum(m.file_size for m, skip in zip(members, is_picture, strict=True) if not skip)
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{file} unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB. Save the table as CSV."
        )


def _values(file: Path, *, computed: bool) -> dict[str, dict[int, Sequence[Any]]]:
    """The rows that hold anything, by visible sheet and row number."""
    import openpyxl  # It takes a third of a second, which only workbooks should cost.

    sheets: dict[str, dict[int, Sequence[Any]]] = {}
    cells = 0
    with (
        warnings.catch_warnings(action="ignore"),  # About styles and extensions that it drops.
        name_or_stream(file) as source,
        contextlib.closing(openpyxl.load_workbook(source, True, data_only=computed)) as workbook,
    ):
        for sheet in workbook.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # Some programs state them wrongly.
            rows = sheets[sheet.title] = {}
            for number, row in enumerate(sheet.iter_rows(), start=1):
                cells += len(row)
                if number > MAX_ROWS or cells > MAX_CELLS:
                    raise InputError(
                        f"{file} has over {MAX_ROWS:,} rows or {MAX_CELLS:,} cells, counting "
                        "empty ones. Save the table as CSV."
                    )
                # An error such as #N/A is blank, as is a formula whose stored text is empty.
                values = [
                    "" if c.data_type == "e" or (c.data_type == "str" and not c.value) else c.value
                    for c in row
                ]
                if values.count(None) < len(values):
                    rows[number] = values
    return sheets


def _is_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


def _as_text(rows: dict[int, Sequence[Any]]) -> Iterator[Row]:
    for number, values in rows.items():
        width = len(values)
        while width and values[width - 1] is None:
            width -= 1
        if not is_blank(cells := tuple(map(_text, values[:width]))):
            yield Row(number, cells)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)
