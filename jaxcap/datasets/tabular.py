"""A user's own table of photos or pairs, Hugging Face's `metadata.csv` among them."""

import dataclasses
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcap.base.errors import InputError, suggest
from jaxcap.base.files import Decoder, PathLike, absolute
from jaxcap.datasets.caption_cells import CaptionCells
from jaxcap.datasets.example import SPLITS, Dataset, Example
from jaxcap.datasets.paths import FileFinder, clean_path, visible_files
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import (
    find_split_column,
    is_split_header,
    known_split,
    notice_unread_splits,
    split_called,
    split_named,
    split_within,
    with_splits_of_paths,
)
from jaxcap.tables import SUFFIXES, Row, Table, header_key, read_table

LAYOUT = "one table (CSV, TSV, Excel or JSON Lines), or one for each split"

# A role's own name comes first, and wins. `file_name` and `text` are Hugging Face's.
_USUAL_HEADERS = {
    "image": ("image", "file_name", "image_file_name", "image_name", "image_path", "image_file"),
    "before": ("before", "before_file_name", "before_image", "image_before"),
    "after": ("after", "after_file_name", "after_image", "image_after"),
    "caption": ("caption", "text", "captions"),
    "split": ("split",),
}
_CONVERSATIONS = ("conversations", "conversation", "messages")


@dataclasses.dataclass(frozen=True)
class Columns:
    """The headers in a user's table, where they are not the usual ones."""

    image: str | None = None
    before: str | None = None
    after: str | None = None
    caption: str | None = None
    split: str | None = None


USUAL_COLUMNS = Columns()


class ImageTable(NamedTuple):
    table: Table
    # For each row its photo, or its before and after, as paths from the table's folder. A missing
    # file keeps the name that the table gives it, and an empty cell gives "".
    images: list[tuple[str, ...]]


class _Entry(NamedTuple):
    table: Table
    row: Row
    names: tuple[str, ...]  # The same on every machine, unlike the images' paths.
    images: tuple[str, ...]
    captions: list[str]
    split: str  # Empty if it is unknown.
    is_split_stated: bool


def read_image_table(
    path: PathLike, columns: Columns = USUAL_COLUMNS, encoding: str | None = None
) -> ImageTable:
    """A table with the images that each row names. It needs no captions."""
    decoder = Decoder(encoding)
    table = read_table(path, _wanted_headers(columns), decoder)
    _, images = _find_images(table, columns)
    decoder.log_notices()
    return ImageTable(table, images)


def find_tables(folder: Path) -> dict[Path, str | None]:
    """The tables that make up a folder's dataset, each with the split that its name states."""
    files = visible_files(folder)
    tables = _tables_among(files)
    if not any(_is_metadata(table) for table in tables):
        in_subfolders = {
            table: split
            for subfolder in files
            if (split := split_called(subfolder.name))
            for table in _only(_tables_among(visible_files(subfolder)))
        }
        if by_split := in_subfolders or {t: s for t in tables if (s := split_named(t.stem))}:
            return dict(sorted(by_split.items(), key=lambda item: SPLITS.index(item[1])))
    return {table: _held_out_split(table) for table in _only(tables)}


def read(path: Path, columns: Columns, problems: Problems, decoder: Decoder) -> Dataset:
    if path.is_dir():
        folder, tables = path, find_tables(path)
        _notice_unread(folder, tables, problems)
    else:
        folder, tables = path.parent, {path: _held_out_split(path)}
    entries = [
        entry
        for file, split in tables.items()
        for entry in _entries(
            read_table(file, _wanted_headers(columns), decoder), folder, split, columns, problems
        )
    ]
    if len({len(entry.names) for entry in entries}) > 1:
        raise InputError(f"{path} has tables of photos and tables of pairs. Keep one kind.")
    examples = _collect(entries, problems)
    # Hugging Face calls undivided data "train".
    if not any(e.is_split_stated or e.split not in ("", "train") for e in entries):
        written = {entry.images: entry.names for entry in entries}
        examples = [dataclasses.replace(example, split="") for example in examples]
        paths = [written[example.images] for example in examples]
        examples = with_splits_of_paths(examples, paths, path, problems)
        mentioned = split_within(path.stem) if path.is_file() else None
        if mentioned in ("val", "test") and not any(example.split for example in examples):
            problems.notice(
                "unclear split",
                f"The name of {path} is not taken for a split. "
                f"If all of it is the {mentioned} split, call it {mentioned}{path.suffix}.",
            )
    return Dataset("table", folder, tuple(examples))


def _held_out_split(table: Path) -> str | None:
    """The split of a lone table. One called `train` is undivided data."""
    # Any other table may just happen to lie in a folder called `test`.
    folder = absolute(table, follow_links=False).parent
    split = split_named(folder.name if _is_metadata(table) else table.stem)
    return None if split == "train" else split


def _notice_unread(folder: Path, tables: Collection[Path], problems: Problems) -> None:
    files = visible_files(folder)
    files += [f for f in sorted(folder.glob("*/metadata.*")) if f.parent in files]
    for file in filter(_is_table, files):
        if file not in tables:
            problems.notice(
                "table left out",
                f"{file} is left out. To use it, name a table or a folder after each split "
                "(train, val, test), or join the tables and add a split column.",
            )


def _tables_among(files: Sequence[Path]) -> list[Path]:
    tables = list(filter(_is_table, files))
    return list(filter(_is_metadata, tables)) or tables


def _is_table(file: Path) -> bool:
    # Kaggle's Flickr8k has its table in captions.txt.
    return file.suffix.lower() in SUFFIXES or file.name == "captions.txt"


def _is_metadata(table: Path) -> bool:
    return table.stem.lower() == "metadata"


def _only(tables: list[Path]) -> list[Path]:
    if len(tables) > 1:
        raise InputError(
            f"{tables[0].parent} holds several tables, such as {tables[0].name} and "
            f"{tables[1].name}. Name the one to read, as in data.path={tables[0]}."
        )
    return tables


def _find_images(
    table: Table, columns: Columns
) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """Each row's images, as clean names and as the paths of their files."""
    chosen = _image_columns(table, columns)
    written = [[row.cells[column] for column in chosen] for row in table.rows]
    clean = {cell: clean_path(cell) for cells in written for cell in cells}
    names, finder = set(clean.values()) - {""}, FileFinder(table.path.parent)
    # Tables often give bare names for the files in an images/ folder beside them.
    for prefix in ("", "images/"):
        found = {name: path for name in names if (path := finder.find(prefix + name))}
        if found:
            break
    else:
        prefix = ""
    # Two spellings of one file are one image.
    path_of = {name: found.get(name, prefix + name) for name in sorted(names)} | {"": ""}
    name_of = {path: name for name, path in path_of.items()}
    paths = [tuple(path_of[clean[cell]] for cell in cells) for cells in written]
    return [tuple(name_of[path] for path in row) for row in paths], paths


def _entries(
    table: Table, folder: Path, file_split: str | None, columns: Columns, problems: Problems
) -> Iterator[_Entry]:
    all_names, all_images = _find_images(table, columns)
    with_captions = _caption_columns(table, columns)
    caption_cells = CaptionCells(table, with_captions, problems)
    split_column = _find_column(table, "split", columns)
    if split_column is None:
        taken = [*_image_columns(table, columns), *with_captions]
        split_column = _other_split_column(table, taken, file_split, problems)
    subfolder = "" if table.path.parent == folder else table.path.parent.name
    for row, names, images in zip(table.rows, all_names, all_images, strict=True):
        if not all(names):
            problems.error(
                "row without an image",
                f"{table.place(row)} lacks an image. Name it in every row, or remove the row.",
            )
            continue
        stated = "" if split_column is None else row.cells[split_column].strip()
        split = known_split(stated, table.place(row), problems) if stated else file_split
        if stated and not split:
            continue
        if subfolder:
            names = tuple(posixpath.normpath(posixpath.join(subfolder, n)) for n in names)
            images = tuple(posixpath.normpath(posixpath.join(subfolder, i)) for i in images)
        if (captions := caption_cells.read(row)) is None:
            continue
        problems.checked_captions(captions, table.place(row))
        yield _Entry(table, row, names, images, captions, split or "", bool(stated))


def _other_split_column(
    table: Table, taken: Collection[int], file_split: str | None, problems: Problems
) -> int | None:
    # In `test.csv`, a column such as `source` only says where its photos came from.
    free = {
        header: column
        for column, header in enumerate(table.headers)
        if column not in taken and (not file_split or is_split_header(header))
    }
    cells = {header: [row.cells[column] for row in table.rows] for header, column in free.items()}
    if (header := find_split_column(cells, table.path, problems)) is not None:
        return free[header]
    if not file_split:
        notice_unread_splits(cells, table.path, problems)
    return None


def _collect(entries: Sequence[_Entry], problems: Problems) -> list[Example]:
    """One example for each photo or pair, with the captions of all its rows."""
    by_names: dict[tuple[str, ...], list[_Entry]] = {}
    for entry in entries:
        by_names.setdefault(entry.names, []).append(entry)
    has_splits = any(entry.split for entry in entries)
    examples = []
    for names, own in by_names.items():
        id_ = " | ".join(names)
        first = next((entry for entry in own if entry.split), own[0])
        if has_splits and not first.split:
            problems.error(
                "no split",
                f"{first.table.place(first.row)}: {id_} has no split, though other rows have. "
                "Write train, val or test, or remove the column to have a split drawn.",
            )
            continue
        if other := next((entry for entry in own if entry.split not in ("", first.split)), None):
            problems.error(
                "example in two splits",
                f"{other.table.place(other.row)}: {id_} is in the {other.split} split, but in "
                f"{first.split} at {first.table.place(first.row)}. Give it one split.",
            )
        captions = tuple(caption for entry in own for caption in entry.captions)
        examples.append(Example(id_, first.split, first.images, captions))
    return examples


def _wanted_headers(columns: Columns) -> list[str]:
    """The headers by which the header row is known, the likeliest first."""
    named = [header for header in vars(columns).values() if header]
    usual = [header for headers in _USUAL_HEADERS.values() for header in headers]
    return list(dict.fromkeys([*named, "image", "caption", *usual]))


def _image_columns(table: Table, columns: Columns) -> list[int]:
    """The column of photos, or those of a pair."""
    is_pair = bool(columns.before or columns.after)
    if columns.image and is_pair:
        raise InputError("Set either data.columns.image, or data.columns.before and after.")
    image = None if is_pair else _find_column(table, "image", columns)
    if image is not None and columns.image:
        return [image]
    before, after = (_find_column(table, role, columns) for role in ("before", "after"))
    if before is not None and after is not None:
        if image is not None:
            raise InputError(
                f"{table.path} has columns both for single images and for pairs. Choose with "
                f"data.columns.image={table.headers[image]} "
                f"or data.columns.before={table.headers[before]}."
            )
        return [before, after]
    if image is not None:
        return [image]
    if before is None and after is None:
        raise _missing(table, "image")
    raise _missing(table, "after" if after is None else "before")


def _caption_columns(table: Table, columns: Columns) -> list[int]:
    """The column of captions, or `caption 1`, `caption 2` and so on, or else that of chats."""
    column = _find_column(table, "caption", columns)
    found = [] if column is None else [column]
    if not columns.caption:
        keys = enumerate(map(header_key, table.headers))
        found += [n for n, key in keys if re.fullmatch(r"caption\d+", key)]
    found = found or [n for n in map(table.column, _CONVERSATIONS) if n is not None][:1]
    if not found:
        raise _missing(table, "caption")
    return found


def _find_column(table: Table, role: str, columns: Columns) -> int | None:
    if named := getattr(columns, role):
        if (column := table.column(named)) is None:
            raise InputError(
                f"{table.path} has no column {named!r}, which data.columns.{role} names. "
                + suggest(named, table.headers)
            )
        return column
    if (column := table.column(role)) is not None:
        return column
    found = [n for n in map(table.column, _USUAL_HEADERS[role]) if n is not None]
    if len(found) > 1:
        first, second = (table.headers[n] for n in found[:2])
        raise InputError(
            f"{table.path}: both {first!r} and {second!r} could be the {role} column. "
            f"Choose with data.columns.{role}=HEADER."
        )
    return found[0] if found else None


def _missing(table: Table, role: str) -> InputError:
    headers = ", ".join(map(repr, table.headers[:20])) or "none"
    return InputError(
        f"{table.path} has no {role} column; its headers are {headers}. "
        f"Call one {role!r}, or name it with data.columns.{role}=HEADER."
    )
