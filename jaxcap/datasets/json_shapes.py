"""Checking that an annotation file's JSON has the shape that its layout promises."""

import os
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, open_binary, read_json
from jaxcap.datasets.problems import Problems
from jaxcap.datasets.splits import known_split

_KINDS = {str: "text", int: "a whole number", list: "a list"}


def read_split_ids(file: Path, problems: Problems, decoder: Decoder) -> Iterator[tuple[str, str]]:
    """Each id in a file of `{split: [id, ...]}`, after its split."""
    for name, ids in _read_lists(file, (int, str), "each split to a list of ids", decoder).items():
        if split := known_split(name, str(file), problems):
            yield from ((split, str(id_)) for id_ in ids)


def read_caption_lists(
    file: Path, problems: Problems, decoder: Decoder
) -> dict[str, list[str]] | None:
    """A file of `{id: [caption, ...]}`, or None if it is missing."""
    if not problems.has_file(file, "captions"):
        return None
    return _read_lists(file, (str,), "each id to a list of captions", decoder)


def field(record: Any, key: str, types: tuple[type, ...], place: str) -> Any:
    """`record[key]`, which must be there and of one of `types`."""
    value = _whole(record.get(key)) if isinstance(record, dict) else None
    if type(value) in types:
        return value
    found = "missing" if value is None else reprlib.repr(value)
    kinds = " or ".join(_KINDS[kind] for kind in types)
    raise InputError(f'{place}: "{key}" is {found}. It must be {kinds}.')


def texts(values: list[Any], place: str) -> list[str]:
    if wrong := [value for value in values if not isinstance(value, str)]:
        raise InputError(f"{place}: {reprlib.repr(wrong[0])} must be text, in quotation marks.")
    return values


def mentions(file: Path, *keys: str) -> bool:
    """Whether a JSON file has all `keys` near its start or end. Parsing it could take seconds."""
    if file.suffix.lower() != ".json" or not file.is_file():
        return False
    with open_binary(file) as stream:
        start = stream.read(2**20)
        stream.seek(max(len(start), stream.seek(0, os.SEEK_END) - 2**20))
        ends = (start + stream.read()).replace(b"\0", b"")  # UTF-16 pads ASCII with zeros.
    return all(f'"{key}"'.encode() in ends for key in keys)


def _read_lists(
    file: Path, item_types: tuple[type, ...], meaning: str, decoder: Decoder
) -> dict[str, list[Any]]:
    lists = read_json(file, decoder)
    if not isinstance(lists, dict):
        raise InputError(f"{file} must map {meaning}.")
    for key, items in lists.items():
        if not isinstance(items, list) or any(type(_whole(x)) not in item_types for x in items):
            raise InputError(f"{file}, key {key!r}: the file must map {meaning}.")
    return {key: list(map(_whole, items)) for key, items in lists.items()}


def _whole(value: Any) -> Any:
    """Data frames turn 42 into 42.0."""
    return int(value) if type(value) is float and value.is_integer() else value
