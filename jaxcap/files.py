"""Reading text and JSON as people really save them, and writing files whole or not at all."""

import codecs
import itertools
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxcap.errors import InputError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**30  # Karpathy's COCO file, the largest that users bring, is a seventh of it.
MAX_JSON_DEPTH = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def as_path(path: PathLike) -> Path:
    """A path that may lie in a bucket, with `~` expanded."""
    return Path(path).expanduser()


def read_text(path: PathLike) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with every line ended by a newline."""
    try:
        if Path(path).stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_TEXT_BYTES / 2**30:g} GiB, the limit for a text file. "
                "Check that it is the right file, or remove what is not needed."
            )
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
    return parse_json(read_text(path), path)


def parse_json(text: str, path: PathLike, line: int | None = None) -> Any:
    """The value in the text of a file, or of one `line` of it."""
    place = path if line is None else f"{path}, line {line}"

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            seen = set()
            for key, _ in pairs:
                if key in seen:
                    raise InputError(f"{place}: the key {key!r} appears twice. Keep only one.")
                seen.add(key)
        return mapping

    if _is_too_deep(text):
        raise InputError(
            f"{place} is nested too deeply: over {MAX_JSON_DEPTH} levels. Flatten its values."
        )
    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {line or error.lineno}, column {error.colno}: "
            f"not valid JSON ({error.msg})."
        ) from None
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{place} holds a number with too many digits. Quote it.") from None


def _is_too_deep(text: str) -> bool:
    """Counts the brackets outside strings, since Python's own limit varies with its version."""
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    unescaped = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(None, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = re.sub(rb'"[^"]*"?', b"", structure)
    depths = itertools.accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    return any(depth > MAX_JSON_DEPTH for depth in depths)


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
