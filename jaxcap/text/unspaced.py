"""Scripts that put no spaces between words, whose characters stand in for words."""

import re
from collections.abc import Iterator

_CHINESE_AND_JAPANESE = (
    "\u3005-\u3007\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"  # Kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af\uff66-\uff9d"
)
# Thai, Lao, Burmese and Khmer. A letter keeps the vowels and marks that cannot stand alone.
_LEADING_VOWELS = "\u0e40-\u0e44\u0ec0-\u0ec4"
_LETTERS = "\u0e01-\u0e30\u0e32\u0e33\u0e40-\u0e46\u0e81-\u0eb0\u0eb2\u0eb3\u0ebd-\u0ec6"
_LETTERS += "\u0edc-\u0edf\u1000-\u102a\u103f\u1780-\u17b3"
_MARKS = "\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebc\u0ec8-\u0ecd\u102b-\u103e\u17b4-\u17d3"
_VOICING = "\u3099\u309a\uff9e\uff9f"

_CHARACTER = re.compile(
    f"([{_CHINESE_AND_JAPANESE}][{_VOICING}]?|[{_LEADING_VOWELS}]?[{_LETTERS}][{_MARKS}]*)"
)


def has_unspaced(text: str) -> bool:
    return not text.isascii() and bool(_CHARACTER.search(text))


def is_character(word: str) -> bool:
    return bool(_CHARACTER.fullmatch(word))


def split_characters(text: str) -> Iterator[str]:
    """Each character of these scripts, and whatever lies between them."""
    return filter(None, _CHARACTER.split(text))
