"""Which column of a user's table holds what."""

import re
from dataclasses import dataclass

from jaxcap.base.errors import InputError, suggest
from jaxcap.tables import Table, header_key

# A role's own name comes first, and wins. `file_name` and `text` are Hugging Face's.
_USUAL = {
    "image": ("image", "file_name", "image_file_name", "image_name", "image_path", "image_file"),
    "before": ("before", "before_file_name", "before_image", "image_before"),
    "after": ("after", "after_file_name", "after_image", "image_after"),
    "caption": ("caption", "text", "captions"),
    "split": ("split",),
}
_CONVERSATIONS = ("conversations", "conversation", "messages")


@dataclass(frozen=True)
class Columns:
    """The headers in a user's table, where they are not the usual ones."""

    image: str | None = None
    before: str | None = None
    after: str | None = None
    caption: str | None = None
    split: str | None = None


def wanted_headers(columns: Columns) -> list[str]:
    """The headers by which the header row is known, the likeliest first."""
    named = [header for header in vars(columns).values() if header]
    usual = [header for headers in _USUAL.values() for header in headers]
    return list(dict.fromkeys([*named, "image", "caption", *usual]))


def image_columns(table: Table, columns: Columns) -> list[int]:
    """The column of photos, or those of a pair."""
    is_pair = bool(columns.before or columns.after)
    if columns.image and is_pair:
        raise InputError("Set either data.columns.image, or data.columns.before and after.")
    image = None if is_pair else find_column(table, "image", columns)
    if image is not None and columns.image:
        return [image]
    before, after = (find_column(table, role, columns) for role in ("before", "after"))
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


def caption_columns(table: Table, columns: Columns) -> list[int]:
    """The column of captions, or `caption 1`, `caption 2` and so on, or else that of chats."""
    column = find_column(table, "caption", columns)
    found = [] if column is None else [column]
    if not columns.caption:
        keys = enumerate(map(header_key, table.headers))
        found += [n for n, key in keys if re.fullmatch(r"caption\d+", key)]
    found = found or [n for n in map(table.column, _CONVERSATIONS) if n is not None][:1]
    if not found:
        raise _missing(table, "caption")
    return found


def find_column(table: Table, role: str, columns: Columns) -> int | None:
    if named := getattr(columns, role):
        if (column := table.column(named)) is None:
            raise InputError(
                f"{table.path} has no column {named!r}, which data.columns.{role} names. "
                + suggest(named, table.headers)
            )
        return column
    if (column := table.column(role)) is not None:
        return column
    found = [n for n in map(table.column, _USUAL[role]) if n is not None]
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
