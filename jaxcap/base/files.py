"""Reading text and JSON as people really save them, and writing files whole or not at all.

Any path here may lie in a bucket. What `as_path` makes of one has `/`, the name properties,
`exists`, `is_dir`, `is_file`, `iterdir`, `glob` with `*`, `mkdir` and `unlink`. For the rest, use
this module: `Path(...)`, `os`, `open`, `resolve`, `absolute`, `stat` and `samefile` do not work.
"""

import errno
import itertools
import json
import logging
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

import chardet

from jaxcap.base import buckets
from jaxcap.base.errors import InputError

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**30  # Karpathy's COCO file, the largest that users bring, is a seventh of it.
MAX_JSON_DEPTH = 100

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_ASCII = re.compile(rb"[\0-\x7f]+")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")


def in_bucket(path: PathLike) -> bool:
    return bool(_URL.match(os.fspath(path)))


def as_path(path: PathLike) -> Path:
    """A local `Path` with `~` expanded, or an `epath.Path` for a URL such as `gs://bucket/x`."""
    if in_bucket(path):
        return buckets.bucket_path(os.fspath(path))
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own fails on `~$book.xlsx`.)


def absolute(path: PathLike, *, follow_links: bool = True) -> Path:
    """The name of a file from anywhere. epath's own methods take a URL for a relative path."""
    if in_bucket(whole := as_path(path)):
        return whole
    return whole.resolve() if follow_links else whole.absolute()


def exists(path: Path) -> bool:
    """For the first look at a user's path: a bucket that refuses raises an `OSError`."""
    if not in_bucket(path):
        return path.exists()
    with buckets.os_errors(path):
        return as_path(path).exists()


def is_same_file(first: Path, second: Path) -> bool:
    """Whether both name one file that exists."""
    if in_bucket(first) or in_bucket(second):
        return os.fspath(first) == os.fspath(second) and exists(first)
    return first.exists() and second.exists() and os.path.samefile(first, second)  # noqa: PTH121


def names_in(folder: Path) -> list[str]:
    """As `os.listdir`."""
    if not in_bucket(folder):
        return os.listdir(folder)  # noqa: PTH208
    with buckets.os_errors(folder):
        return [entry.name for entry in as_path(folder).iterdir()]


def file_stamp(path: Path) -> tuple[int, int]:
    """A file's size and time of change in nanoseconds, which stand in for its content."""
    if not in_bucket(path):
        local = os.stat(path)  # noqa: PTH116 (An epath.Path may be local too.)
        return local.st_size, local.st_mtime_ns
    with buckets.os_errors(path):
        status: Any = as_path(path).stat()
    return status.length, status.mtime * 10**9


def open_binary(path: PathLike) -> BinaryIO:
    """A seekable stream to read from, which fails with an `OSError` wherever the file is."""
    file = as_path(path)
    return buckets.Stream(file) if in_bucket(file) else file.open("rb")


def name_or_stream(path: PathLike) -> AbstractContextManager[str | BinaryIO]:
    """What to hand a library that takes either: a local file's name, or else a stream."""
    if in_bucket(path):
        return open_binary(path)
    return nullcontext(os.path.expanduser(path))  # noqa: PTH111


def read_bytes(path: PathLike) -> bytes:
    with open_binary(path) as stream:
        return stream.read()


class Decoder:
    """Turns the bytes of files into text, and remembers the encodings that it had to guess."""

    def __init__(self, encoding: str | None = None):
        """`encoding` is that of the files which are not Unicode, as `data.encoding` states it."""
        if encoding is not None:
            try:
                "a".encode(encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"data.encoding: unknown encoding {encoding!r}. Use one of Python's names, "
                    "such as cp1250, mac_roman, gbk or shift_jis."
                ) from None
        self._stated = encoding
        self._guessed: dict[str, list[str]] = {}

    def decode(self, data: bytes, path: PathLike) -> str:
        detected = _detect_encoding(data)
        is_unicode = (detected or "").startswith("utf")
        encoding = detected if is_unicode else self._stated or detected
        try:
            text = data.decode(encoding) if encoding else None
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)].decode(str(encoding), "replace")
            raise InputError(
                f"{path}, line {len((before + '.').splitlines())} is not valid {encoding}. Retype "
                "its special characters, and save the file as UTF-8."
            ) from None
        if text is None or "\0" in text:
            raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
        if not (is_unicode or self._stated or text.isascii()):
            _refuse_mixed_encodings(data, path)
            self._guessed.setdefault(str(encoding), []).append(os.fspath(path))
        return text

    def notices(self) -> Iterator[str]:
        """One for each guessed encoding."""
        for encoding, paths in self._guessed.items():
            first, *others = dict.fromkeys(paths)
            more = f" (like {len(others):,} more)" if others else ""
            yield (
                f"{first}{more} is not Unicode, and is read as {encoding}. If its text comes out "
                "wrong, save it as UTF-8, or name a dataset's encoding in data.encoding."
            )

    def log_notices(self) -> None:
        for notice in self.notices():
            logger.warning("%s", notice)


def _detect_encoding(data: bytes) -> str | None:
    # chardet weighs only the first 16 KB, which a long stretch of English would fill. The cuts
    # keep UTF-16's and UTF-32's units whole.
    if not data.isascii() and (start := _ASCII.match(data)) and start.end() > 1024:
        data = data[:256] + data[(start.end() - 256) // 4 * 4 :]
    return chardet.detect(
        data,
        max_bytes=MAX_TEXT_BYTES,
        encoding_era=chardet.EncodingEra.ALL & ~chardet.EncodingEra.MAINFRAME,
        exclude_encodings=["utf-7", "hz"],  # Plain ASCII can pass for these.
        prefer_superset=True,
        compat_names=False,
    )["encoding"]


def _refuse_mixed_encodings(data: bytes, path: PathLike) -> None:
    """No one encoding reads UTF-8 with stray bytes rightly. Other text is seldom UTF-8 by luck."""
    runs = _NOT_ASCII.findall(data)
    stray = [run for run in runs if run.decode(errors="ignore").encode() != run]
    if stray and len(stray) <= 0.75 * len(runs):
        start = next(run.start() for run in _NOT_ASCII.finditer(data) if run[0] == stray[0])
        raise InputError(
            f"{path} mixes encodings: line {len(data[: start + 1].splitlines())} is not UTF-8, "
            "though other text is. Retype that line's special characters, and save the file as "
            "UTF-8. If none of a dataset is UTF-8, name its encoding in data.encoding."
        )


def read_text(path: PathLike, decoder: Decoder | None = None) -> str:
    """The text of a file in any encoding, with every line ended by a newline.

    A guessed encoding is logged, unless the caller gives a `decoder` and reports its notices.
    """
    try:
        if file_stamp(as_path(path))[0] > MAX_TEXT_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_TEXT_BYTES / 2**30:g} GiB, the limit for a text file. "
                "Check that it is the right file, or remove what is not needed."
            )
        data = read_bytes(path)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    own = Decoder()
    text = (decoder or own).decode(data, path)
    own.log_notices()
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: PathLike, decoder: Decoder | None = None) -> Any:
    """The value in a JSON file. A repeated key is an error, since a value would be lost."""
    return parse_json(read_text(path, decoder), path)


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
    """Yields a local temporary file name that becomes `path` only if the block succeeds."""
    if in_bucket(path):
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder, path.name)
            copy_file(Path(folder, path.name), path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):  # Such an error names no file.
            raise OSError(error.errno, f"{error.strerror}. Make room for", str(path)) from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def copy_file(source: Path, target: Path) -> None:
    """Copies in any direction. `target` appears whole or not at all."""
    if not in_bucket(target):
        with (
            open_binary(source) as stream,
            replacing(target) as temporary,
            temporary.open("wb") as copy,
        ):
            shutil.copyfileobj(stream, copy, 2**22)
        return
    # A backend publishes whatever has been written when a stream closes, even after an error.
    upload = target.with_name(f".{uuid.uuid4().hex}.{target.name}")
    with open_binary(source) as stream, buckets.os_errors(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with upload.open("wb") as copy:
                copy.write(b"")  # TensorFlow creates the file on the first write.
                shutil.copyfileobj(stream, copy, 2**22)
            upload.replace(target)
        except BaseException:
            with suppress(Exception):
                upload.unlink()
            raise


def copy_tree(source: Path, target: Path) -> None:
    """Copies the files in a folder and below it into `target`, over any of the same name."""
    for path in sorted(source.iterdir()):
        (copy_tree if path.is_dir() else copy_file)(path, target / path.name)


def remove_tree(folder: Path) -> None:
    """Removes a folder with all that is in it, if it exists."""
    if not exists(folder):
        return
    if in_bucket(folder):
        with buckets.os_errors(folder):
            folder.rmtree()  # type: ignore[attr-defined]
    else:
        shutil.rmtree(folder)
