"""The text of a table. Users save tables themselves, so their encodings need more suspicion."""

import re
from pathlib import Path

from jaxcap.errors import InputError
from jaxcap.files import read_bytes, read_text

# How UTF-8's accents, quotation marks and byte-order mark look when read as Windows-1252.
_MISREAD_UTF8 = re.compile("Ã[\xa0-\xbf]|â€|^ï»¿")
# Western languages have no such words; Cyrillic, Greek or Chinese read as Windows-1252 has many.
_MISREAD_WORD = re.compile(r"[^\x00-\x7f]{5,}")
_MAX_MISREAD_WORDS = 2
_CODE_FENCE = re.compile(r"\A(\s*)```\w*\n(.*)\n```\s*\Z", re.DOTALL)


def read_table_text(file: Path) -> str:
    """The file's text, less the fence that copying from Markdown leaves. Lines keep their place."""
    text = read_text(file)
    if not text.isascii() and (line := _first_line_not_utf8(file)):
        if _MISREAD_UTF8.search(text):
            raise InputError(
                f"{file} mixes encodings: line {line} is not UTF-8, though other text is. "
                "Retype that line's special characters, and save the file as UTF-8."
            )
        if len(set(_MISREAD_WORD.findall(text))) > _MAX_MISREAD_WORDS:
            raise InputError(
                f"{file}, line {line}: the encoding is not UTF-8, UTF-16 or Windows-1252. "
                'Save the file as UTF-8, which Excel calls "CSV UTF-8".'
            )
    return _CODE_FENCE.sub(r"\1\n\2", text)


def _first_line_not_utf8(file: Path) -> int | None:
    data = read_bytes(file)
    try:
        data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError as error:
        return len(data[: error.start + 1].splitlines())
    return None
