"""The TSV files of bottom-up attention (Anderson et al., 2018), in its columns or LXMERT's."""

import base64
import codecs
import functools
import itertools
import math
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcap.base.cache import cache_folder, fingerprint, read_cached
from jaxcap.base.errors import InputError
from jaxcap.base.files import open_binary, write_json
from jaxcap.base.identity import Stamp, stamp_of
from jaxcap.base.progress import progress_bar
from jaxcap.features.grids import Features
from jaxcap.features.precomputed.download import local_copy
from jaxcap.features.precomputed.stored import Stored, as_features

MAX_LINE_BYTES = 2**26  # A hundred regions take 1.1 MB.

_INDEX_VERSION = 1
_WORTH_AN_INDEX_FILE = 2**26
_NEEDED = ("id", "w", "h", "num_boxes", "boxes", "features")
# LXMERT's has the height first, and four columns of labels.
_COLUMNS = {6: _NEEDED, 10: ("id", "h", "w", "", "", "", "", "num_boxes", "boxes", "features")}
_ROW = re.compile(rb'[^\t]+(\t"?[\d. ]+"?){2}\t.*\t(b\'|")?[\w+/]{16,}={0,2}[\'"]?\s*')


class _Line(NamedTuple):
    id: str
    number: int
    offset: int
    length: int
    checksum: int


def is_bottom_up(file: Path) -> bool:
    """Tells features from a user's table, which may be a TSV file too."""
    try:
        with open_binary(file) as stream:
            lines = [stream.readline(MAX_LINE_BYTES) for _ in range(5)]
    except OSError:
        return False
    return any(
        _header(line) or (len(_cells(line)) in _COLUMNS and _ROW.fullmatch(line)) for line in lines
    )


def list_rows(file: Path) -> list[Stored]:
    stamp = stamp_of(file)
    header, lines = _index(file, stamp)
    local, rows = local_copy(file), []
    for line in lines:
        place = f"{file}, line {line.number} ({line.id[:60]})"
        read = functools.partial(_read, local, line, header, place)
        checksum = (line.length, line.checksum)
        rows.append(Stored(line.id, f"{file}#{line.id}", place, (stamp,), read, checksum))
    return rows


def _index(file: Path, stamp: Stamp) -> tuple[list[str], list[_Line]]:
    """Where each row lies. A pass over COCO's takes minutes, so the cache keeps the result."""
    if stamp.size < _WORTH_AN_INDEX_FILE:
        return _scan(file, stamp.size)
    kept = cache_folder() / "indexes" / f"{fingerprint([_INDEX_VERSION, stamp])}.json"
    if not (index := read_cached(kept)):
        write_json(kept, index := _scan(file, stamp.size))
    header, lines = index
    return header, list(itertools.starmap(_Line, lines))


def _scan(file: Path, size: int) -> tuple[list[str], list[_Line]]:
    header: list[str] = []
    lines = []
    for number, offset, text in _lines(file, size):
        if len(text) < 1000 and (names := _header(text)):
            header = header or names
            continue
        column = header.index("id") if header else 0
        id_ = _bare(text.split(b"\t", column + 1)[: column + 1][-1])[:255].decode(errors="replace")
        lines.append(_Line(id_, number, offset, len(text), zlib.crc32(text)))
    return header, lines


def _lines(file: Path, size: int) -> Iterator[tuple[int, int, bytes]]:
    """The number, the offset and the text of each line that is not blank."""
    with (
        local_copy(file).open("rb", buffering=2**20) as stream,
        progress_bar(f"Indexing {file.name}", size, "B", transient=True) as bar,
    ):
        start = stream.read(3)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(f"{file} is UTF-16 text. Save it as UTF-8, as it was extracted.")
        offset = stream.seek(3 if start == codecs.BOM_UTF8 else 0)
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), 1):
            text = line.rstrip()
            if len(line) > MAX_LINE_BYTES or b"\r" in text:
                raise InputError(
                    f"{file}, line {number} is over {MAX_LINE_BYTES // 2**20} MiB long, or holds a "
                    "lone carriage return. Give each image a line that ends in a line feed."
                )
            if text:
                yield number, offset, text
            offset += len(line)
            bar.update(len(line))


def _header(line: bytes) -> list[str]:
    """The columns' names if the line is a header. The published files have none."""
    cells = _cells(line.removeprefix(codecs.BOM_UTF8))
    names = [re.sub(r"[ -]", "_", cell[:40].decode("latin-1").lower()) for cell in cells]
    names = [re.sub(r"^(image|img)_", "", name) for name in names]
    return names if set(_NEEDED) <= set(names) else []


def _cells(line: bytes) -> list[bytes]:
    return [_bare(cell) for cell in line.rstrip().split(b"\t", 100)]


def _bare(cell: bytes) -> bytes:
    # Under Python 3, the original script writes its base64 as b'...'.
    cell = cell.strip().strip(b'"')
    return cell[2:-1] if cell.startswith(b"b'") and cell.endswith(b"'") else cell


def _read(file: Path, line: _Line, header: list[str], place: str) -> Features:
    with file.open("rb") as stream:
        stream.seek(line.offset)
        text = stream.read(line.length)
    if zlib.crc32(text) != line.checksum:
        raise InputError(f"{place} has changed since it was listed. Start again once it is final.")
    cells = _cells(text)
    columns = header or _COLUMNS.get(len(cells), ())
    if len(cells) != len(columns):
        raise InputError(
            f"{place} has {len(cells)} tab-separated columns, not {len(header) or 'six or ten'}. "
            "Name a file of bottom-up features, or complete its download."
        )
    row = dict(zip(columns, cells, strict=True))
    width, height, count = (_positive(row[name], place) for name in ("w", "h", "num_boxes"))
    boxes, values = (_matrix(row[name], count, name, place) for name in ("boxes", "features"))
    return as_features(values, place, boxes, (width, height))


def _positive(cell: bytes, place: str) -> int:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not (number >= 1 and number.is_integer()):
        raise InputError(
            f"{place}: the width, the height and the number of boxes must be whole numbers above "
            f"0, and one is {cell[:20].decode('latin-1')!r}. Extract these features again."
        )
    return int(number)


def _matrix(cell: bytes, rows: int, name: str, place: str) -> np.ndarray:
    try:
        return np.frombuffer(base64.b64decode(cell, validate=True), "<f4").reshape(rows, -1)
    except ValueError:
        raise InputError(
            f"{place}: the {name} are not {rows} rows of float32 in base64. "
            "If the file was cut short, download it again."
        ) from None
