"""Reading JSON Lines, or a JSON list of objects, as a table."""

import json
from pathlib import Path
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import Decoder, parse_json
from jaxcap.tables.table import Row, Table, check_width, header_key, is_blank
from jaxcap.tables.text import read_table_text


def read_records(file: Path, decoder: Decoder | None) -> Table:
    if not (text := read_table_text(file, decoder)).strip():
        raise InputError(f"{file} is empty. Give it a line for each image.")
    if text.lstrip().startswith("["):
        unit, records = "entry", list(enumerate(parse_json(text, file), start=1))
    elif file.suffix.lower() == ".json" and not text.strip().partition("\n")[0].endswith("}"):
        parse_json(text, file)  # A syntax error says more than what follows.
        raise InputError(f"{file} is in no known layout. A table in JSON is a list of objects.")
    else:
        lines = enumerate(text.split("\n"), start=1)
        unit, records = "line", [(n, parse_json(x, file, n)) for n, x in lines if x.strip()]

    headers: dict[str, str] = {}  # By key, as first written.
    key_of: dict[str, str] = {}
    for number, record in records:
        if not isinstance(record, dict):
            raise InputError(
                f"{file}, {unit} {number} is not an object. "
                'Write {"image": "a.jpg", "caption": "..."}.'
            )
        for name in record:
            if name not in key_of:
                key_of[name] = header_key(name)
                headers.setdefault(key_of[name], name)
        check_width(len(headers), file)

    rows = []
    for number, record in records:
        cells = {key_of[name]: _text(value) for name, value in record.items()}
        if len(cells) < len(record):
            raise InputError(
                f"{file}, {unit} {number} has two keys that differ only in case or punctuation. "
                "Rename one."
            )
        if not is_blank(cells.values()):
            rows.append(Row(number, tuple(cells.get(key, "") for key in headers)))
    return Table(file, tuple(headers.values()), tuple(rows), unit)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if value != value:  # Data frames write NaN for an empty cell.
        return ""
    return json.dumps(value, ensure_ascii=False)
