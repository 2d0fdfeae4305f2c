"""Reading Excel workbooks, with each cell as the text that Excel shows."""

import bisect
import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import iterparse

from jaxcap.base.errors import InputError
from jaxcap.base.files import name_or_stream
from jaxcap.tables.rows import Row, Table, find_header, from_grid, is_blank, no_header

MAX_UNPACKED_BYTES = 2**28
MAX_ROWS = 2**20  # Excel's own limit.
MAX_CELLS = 20_000_000  # Empty ones too: a few bytes can put a cell far to the right.

# openpyxl and pandas write a name such as `tile_x1024_y2048.png` without escaping it.
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_(?!y\d)")
# A format's parts: quoted or escaped text, a colour or padding, or one character.
_FORMAT_PART = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[[^\]]*\]|[_*].|(?P<plain>.)')


class _Merge(NamedTuple):
    """A merged cell, by the column and the rows that Excel shows, from 1."""

    column: int
    top: int
    bottom: int


def read_workbook(file: Path, wanted: Sequence[str]) -> Table:
    """The one visible sheet that has the wanted headers."""
    sheets, merges = _read_sheets(file)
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
    _fill_merged(body, merges[name], file)
    return from_grid(file, header, body, f"sheet {name!r}, row")


def _fill_merged(body: list[Row], merges: Sequence[_Merge], file: Path) -> None:
    """Repeats each merged cell down its first column, in the rows that hold anything else.

    Repeating it across would give a caption twice. Titles and headers are not in `body`.
    """
    numbers = [row.number for row in body]
    copied = 0
    for column, top, bottom in merges:
        start, stop = bisect.bisect_left(numbers, top), bisect.bisect_right(numbers, bottom)
        if start >= stop or numbers[start] != top or len(body[start].cells) < column:
            continue
        for index in range(start + 1, stop):
            cells = [*body[index].cells, *[""] * (column - len(body[index].cells))]
            cells[column - 1] = body[start].cells[column - 1]
            body[index] = Row(numbers[index], tuple(cells))
            if (copied := copied + len(cells)) > MAX_CELLS:
                raise InputError(f"{file} has too many merged cells. Unmerge and fill them.")


def _read_sheets(file: Path) -> tuple[dict[str, list[Row]], dict[str, list[_Merge]]]:
    try:
        _check_unpacked_size(file)
        with _opened(file, computed=False) as reader:
            sheets = _values(reader.wb, file)
            merges = {
                sheet.name: list(_merges(reader.archive, link.target))
                for sheet, link in reader.parser.find_sheets()
                if sheet.name in sheets
            }
        if any(_is_formula(v) for rows in sheets.values() for row in rows.values() for v in row):
            with _opened(file, computed=True) as reader:
                computed = _values(reader.wb, file)
            for name, rows in computed.items():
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
    return {name: list(_text_rows(rows)) for name, rows in sheets.items()}, merges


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


@contextlib.contextmanager
def _opened(file: Path, *, computed: bool) -> Iterator[Any]:
    """openpyxl's reader, whose `wb` is the workbook."""
    # openpyxl takes a third of a second to import, which only workbooks should cost.
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            # openpyxl's own drops `x005F_`, after which a literal `_x0012_` looks like an escape.
            if part := self.package.find(SHARED_STRINGS):
                strings = _elements(self.archive, part.PartName[1:], "si")
                self.shared_strings = [
                    text.content for text in map(Text.from_tree, strings) if text
                ]

    with (
        warnings.catch_warnings(action="ignore"),  # About styles and extensions that it drops.
        name_or_stream(file) as source,
    ):
        reader = Reader(source, read_only=True, data_only=computed)
        with reader.archive:
            reader.read()
            yield reader


def _elements(archive: zipfile.ZipFile, member: str, tag: str) -> Iterator[Any]:
    with archive.open(member) as stream:
        for _, element in iterparse(stream):
            name = element.tag.rpartition("}")[2]
            if name == tag:
                yield element
            if name in (tag, "row"):
                element.clear()


def _merges(archive: zipfile.ZipFile, member: str) -> Iterator[_Merge]:
    """openpyxl lists them only for a sheet that it holds whole, with a cell for each place."""
    from openpyxl.utils import range_boundaries

    for element in _elements(archive, member, "mergeCell"):
        column, top, _, bottom = range_boundaries(element.attrib["ref"])
        if column and top and bottom:
            yield _Merge(column, top, bottom)


def _values(workbook: Any, file: Path) -> dict[str, dict[int, Sequence[Any]]]:
    """The rows that hold anything, by visible sheet and row number."""
    sheets: dict[str, dict[int, Sequence[Any]]] = {}
    cells = 0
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
            values = list(map(_value, row))
            if values.count(None) < len(values):
                rows[number] = values
    return sheets


def _value(cell: Any) -> Any:
    # An error such as #N/A is blank, as is a formula whose stored text is empty.
    if cell.data_type == "e" or (cell.data_type == "str" and not cell.value):
        return ""
    if cell.data_type == "n" and cell.value is not None and cell.has_style:
        return _with_leading_zeros(cell.value, cell.number_format) or cell.value
    return cell.value


def _is_formula(value: Any) -> bool:
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


def _text_rows(rows: dict[int, Sequence[Any]]) -> Iterator[Row]:
    for number, values in rows.items():
        width = len(values)
        while width and values[width - 1] is None:
            width -= 1
        if not is_blank(cells := tuple(map(_as_text, values[:width]))):
            yield Row(number, cells)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def _with_leading_zeros(number: float, number_format: str) -> str | None:
    """The number as a format such as `00000` or `"A-"000-00` shows it. None for other formats."""
    if number < 0 or number % 1:
        return None
    pieces: list[str] = []
    places: list[int] = []  # The pieces that stand for a digit.
    for part in _FORMAT_PART.finditer(number_format):
        plain = part["plain"] or ""
        if plain == ";":  # What follows is for negative numbers.
            break
        if plain in ("0", "#"):
            places.append(len(pieces))
        elif plain and plain in ".,%Ee?@":  # A quantity, not a code.
            return None
        pieces.append(part["quoted"] or part["escaped"] or plain.strip("#"))
    if not places or "0" not in "".join(pieces[: places[-1]]):
        return None
    digits = str(int(number))
    for place in reversed(places[1:]):
        pieces[place], digits = digits[-1:] or pieces[place], digits[:-1]
    pieces[places[0]] = digits or pieces[places[0]]
    return "".join(pieces).strip()


def _unescaped(text: str) -> str:
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    # An emoji is escaped as two halves. A carriage return comes with pasted text, between words.
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return re.sub(r"\r\n?", " ", whole)
