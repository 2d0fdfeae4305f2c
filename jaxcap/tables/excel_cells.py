"""The text that Excel shows for a cell's value."""

import datetime
import re
from typing import Any

# openpyxl and pandas write a name such as `tile_x1024_y2048.png` without escaping it.
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_(?!y\d)")
# A format's parts: quoted or escaped text, a colour or padding, or one character.
_FORMAT_PART = re.compile(r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[[^\]]*\]|[_*].|(?P<plain>.)')


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return _unescaped(value) if "_x" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def with_leading_zeros(number: float, number_format: str) -> str | None:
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
