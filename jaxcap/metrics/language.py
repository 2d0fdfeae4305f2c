"""Telling the language of a corpus's references, for the metrics that depend on it."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

UNKNOWN = "und"

_SAMPLE = 200  # Distinct captions.
_SHARE_IN_OTHER_SCRIPTS = 0.05  # Above it, a corpus does not pass for English.
# English must be a hundred times less likely than a clear favourite, or a thousand than any.
_ODDS_OF_A_FAVOURITE, _ODDS_OF_ANY = 100, 1000
_FAVOURITE = 0.4
# Labels such as "tiramisu" are often borrowed words, which show no language.
_WORDS_IN_A_LABEL = 2
# These, and those with three-letter codes, are easily taken for a larger neighbour.
_RARE_LANGUAGES = ("an", "gl", "la", "lb", "oc", "vo", "wa")
_NEIGHBOURS = {"nn": "no"}


def language_of(captions: Iterable[str]) -> str:
    """The ISO 639-1 code of lower-case captions. It is "en" unless they clearly are not English."""
    distinct = sorted({re.sub(r"[\d\s]+", " ", caption).strip() for caption in captions} - {""})
    if not distinct:
        return "en"
    sample = distinct[:: -(-len(distinct) // _SAMPLE)]
    text = " ".join(sample)
    if text.isascii() and _are_labels(sample):
        return "en"

    chances = dict(_identifier().rank(text))
    likeliest = max(chances, key=chances.__getitem__)
    odds = _ODDS_OF_A_FAVOURITE if chances[likeliest] > _FAVOURITE else _ODDS_OF_ANY
    if chances[likeliest] > odds * chances["en"]:
        return _NEIGHBOURS.get(likeliest, likeliest)
    in_other_scripts = sum(map(_is_in_another_script, distinct)) / len(distinct)
    return UNKNOWN if in_other_scripts > _SHARE_IN_OTHER_SCRIPTS else "en"


def _are_labels(captions: Sequence[str]) -> bool:
    return sum(len(caption.split()) for caption in captions) < _WORDS_IN_A_LABEL * len(captions)


def _is_in_another_script(caption: str) -> bool:
    if caption.isascii():
        return False
    is_latin = ["LATIN" in unicodedata.name(sign, "") for sign in caption if sign.isalpha()]
    return 2 * sum(is_latin) < len(is_latin)


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(
        [code for code in identifier.labels if len(code) == 2 and code not in _RARE_LANGUAGES]
    )
    return identifier
