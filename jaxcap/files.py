"""Reading text and JSON as people really save them, and writing files whole or not at all."""

import codecs
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxcap.errors import InputError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with every line ended by a newline."""
    try:
        data = Path(path).read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{path} is not text in an encoding that jaxcap knows. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if is_utf16 else ["utf-8-sig", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def read_json(path: PathLike) -> Any:
    """The value in a JSON file. A repeated key is an error, since a value would be lost."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            seen = set()
            for key, _ in pairs:
                if key in seen:
                    raise InputError(f"{path}: the key {key!r} appears twice. Keep only one.")
                seen.add(key)
        return mapping

    try:
        return json.loads(read_text(path), object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be read as JSON.") from None


def check_format_version(stored: Any, newest: int, path: PathLike) -> None:
    """Refuses a file of jaxcap's own that is damaged, or that a later release wrote."""
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} has no format version, so jaxcap did not write it.")
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this jaxcap reads up to {newest}. "
            "Upgrade jaxcap."
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary file name that becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")
