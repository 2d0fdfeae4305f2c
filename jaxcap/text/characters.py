"""How the tokenizer classes and spells single characters."""

import functools
import re
import unicodedata

# Stand-ins for whole classes of characters beyond ASCII. With them the tokenizer's patterns stay
# short and compile at once.
LETTER = "é"
MARK = "\u0301"
DIGIT = "\u0660"
SYMBOL = "§"
HYPHEN = "\u2010"
SMALL_DIGIT = "²"
IGNORED = "\0"

_STAND_INS = {
    character: stand_in
    for characters, stand_in in [
        ("\t\n\v\f\r\x85\u2028\u2029", " "),
        ("\u058a\u2010\u2011", HYPHEN),
        ("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", SMALL_DIGIT),
        ("\x92’", "’"),
        ("\x91‘‛", "‘"),
        ("\x93\x94“”„‚‟«»‹›", "“"),
        ("\x80", SYMBOL),
    ]
    for character in characters
}


def _blocks(*ranges: str) -> str:
    return f"[{''.join(ranges)}]"


# The Java tokenizer knows these marks and symbols, and drops the others as it would a space.
_KNOWN_MARKS = _blocks(
    "\u02c2-\u036f\u0375\u0384\u0385\u03f6\u0483-\u0487\u055a-\u055f",
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7",  # Hebrew
    "\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06fe\u070f-\u07b0\u07eb-\u07f3",  # Arabic to N'Ko
    "\u0900-\u0903\u093c-\u094e\u0951-\u0955\u0962\u0963",  # Devanagari
    "\u0981-\u09e3\u0a01-\u0a4f\u0a81-\u0acf",  # Bengali, Gurmukhi, Gujarati
    "\u0b82\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d48",  # Tamil, Telugu, Malayalam
    "\u0e31-\u0e3a\u0e47-\u0e4e\u0eb1-\u0ecd",  # Thai, Lao
)
_KNOWN_SYMBOLS = _blocks(
    "\xa1-\xf7\u037e\u0387\u0589\u05be-\u05c6\u05f3\u05f4\u0600-\u0603\u0606-\u060c\u0614",
    "\u061b\u061e\u061f\u066a\u066d\u06d4\u0700-\u070d\u07f6-\u07f8\u0964\u0965\u0e3f\u0e4f\u1fbd",
    "\u2016\u2017\u2020-\u2023\u2030-\u2038\u203b\u203e-\u2042\u2044\u207a-\u208e",
    "\u20a0\u20a4\u20ac\u2100-\u214f\u2153-\u215e\u2190-\u2bff",  # Currencies, arrows, shapes
    "\u3001\u3002\u3012\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6",  # East Asian punctuation
)


def outline(text: str) -> str:
    """The text with stand-ins for the characters beyond printable ASCII, and of the same length."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(map(_stand_in, text))


@functools.lru_cache(maxsize=2**16)
def _stand_in(character: str) -> str:
    if " " <= character <= "~":
        return character
    if character in _STAND_INS:
        return _STAND_INS[character]
    if character > "\uffff":  # Emoji, among others.
        return IGNORED
    if character.isalpha():
        return LETTER
    if character.isdecimal():
        return DIGIT
    if re.match(_KNOWN_MARKS, character):
        return MARK
    if re.match(_KNOWN_SYMBOLS, character):
        return SYMBOL
    return "\xa0" if unicodedata.category(character) == "Zs" else IGNORED
