"""METEOR 1.5 (Denkowski and Lavie, 2014), aligned by the jar that pycocoevalcap ships."""

import functools
import logging
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcap.base.progress import say_once
from jaxcap.metrics.java import JavaError, java_version, program_folder, run_java
from jaxcap.metrics.measurement import Measurement

logger = logging.getLogger(__name__)

_SECONDS_TO_START = 300
_SECONDS_PER_CAPTION = 0.1


class Mode(NamedTuple):
    """One of the jar's languages, with the parameters that the jar has for it."""

    language: str
    weights: dict[str, float]  # Of each kind of match that is used.
    alpha: float = 0.75  # These defaults are the jar's language-independent parameters.
    beta: float = 1.4
    gamma: float = 0.7
    delta: float = 0.5


_ONLY_STEMMED = {
    "da": "Danish",
    "fi": "Finnish",
    "hu": "Hungarian",
    "it": "Italian",
    "nl": "Dutch",
    "no": "Norwegian",
    "pt": "Portuguese",
    "ro": "Romanian",
    "ru": "Russian",
    "sv": "Swedish",
    "tr": "Turkish",
}
# pycocoevalcap ships paraphrases for English alone.
MODES = {
    "en": Mode(
        "English",
        {"exact": 1, "stem": 0.6, "synonym": 0.8, "paraphrase": 0.6},
        0.85,
        0.2,
        0.6,
        0.75,
    ),
    "cs": Mode("Czech", {"exact": 1}, 0.95, 0.2, 0.6, 0.8),
    "de": Mode("German", {"exact": 1, "stem": 0.8}, 0.95, 1.0, 0.55, 0.55),
    "es": Mode("Spanish", {"exact": 1, "stem": 0.8}, 0.65, 1.3, 0.5, 0.8),
    "fr": Mode("French", {"exact": 1, "stem": 0.2}, 0.9, 1.4, 0.6, 0.65),
    **{code: Mode(name, {"exact": 1, "stem": 0.5}) for code, name in _ONLY_STEMMED.items()},
}
ANY_LANGUAGE = Mode("other", {"exact": 1})

# The columns of the jar's statistics. Each pair is the caption's count, then the reference's.
_WORDS = slice(0, 2)
_FUNCTION_WORDS = slice(2, 4)
_MATCHES = slice(4, 20)  # [kind of match, content or function word, pair]
_CHUNKS = 20
_MATCHED_WORDS = slice(21, 23)
_STATISTICS = re.compile(r"^(?:[\d.]+ ){22}[\d.]+ *$", re.MULTILINE)


def obstacle() -> str | None:
    """Why METEOR cannot run on this machine, if it cannot."""
    if (java_version() or 0) < 8:
        return (
            "METEOR needs Java 8 or later on the PATH: install it, "
            "for example with `apt install default-jre-headless` or `conda install openjdk`."
        )
    return None


def meteor(
    captions: Sequence[str], references: Sequence[Sequence[str]], language: str
) -> Measurement:
    """METEOR for captions whose tokens are joined by spaces."""
    mode = MODES.get(language, ANY_LANGUAGE)
    if language != "en":
        say_once(
            logger,
            f"The references are not in English, so METEOR runs in its mode for {mode.language!r}, "
            f"with {' and '.join(mode.weights)} matches. Compare it only with scores in that mode.",
        )
    requests = [
        " ||| ".join(["SCORE", *(text.replace("|||", "") for text in [*own, caption])]) + "\n"
        for caption, own in zip(captions, references, strict=True)
    ]
    rows = [line.split() for line in _STATISTICS.findall(_ask_jar(requests, mode))]
    if len(rows) != len(captions):
        raise JavaError(
            "meteor",
            f"METEOR scored {len(rows)} of {len(captions)} captions. "
            "pycocoevalcap may need reinstalling.",
        )
    statistics = np.array(rows, dtype=float)
    # A caption that matches its reference whole and in order is not fragmented at all.
    is_whole = np.all(statistics[:, _MATCHED_WORDS] == statistics[:, _WORDS], axis=1)
    statistics[is_whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return Measurement(statistics, functools.partial(_meteor_of, mode=mode))


def _ask_jar(requests: Sequence[str], mode: Mode) -> str:
    folder = program_folder("meteor").absolute()
    options = ["-l", mode.language, "-m", " ".join(mode.weights)]
    options += ["-w", " ".join(map(str, mode.weights.values()))]
    if "paraphrase" in mode.weights:
        # Left to find the table, the jar escapes its path twice, which spoils spaces and accents.
        options += ["-a", str(folder / "data" / "paraphrase-en.gz")]
    if mode.language == "English":  # The normaliser would split Arabic, for one, into letters.
        options.append("-norm")
    with tempfile.TemporaryDirectory() as spare:
        jar = (folder / "meteor-1.5.jar").resolve()
        if jar.is_file() and re.search("[!:;]", str(jar.relative_to(jar.anchor))):
            jar = Path(shutil.copy(jar, spare))  # Java takes those for separators in a jar's path.
        return run_java(
            "meteor",
            ["-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", *options],
            text="".join(requests),
            seconds=_SECONDS_TO_START + _SECONDS_PER_CAPTION * len(requests),
        )


def _meteor_of(sums: np.ndarray, mode: Mode) -> np.ndarray:
    """The jar's final formula, repeated here so that subsets and resamples need no more Java."""
    word_weights = np.array([mode.delta, 1 - mode.delta])
    matches = sums[:, _MATCHES].reshape(-1, 4, 2, 2)[:, : len(mode.weights)]
    matched = np.einsum("nkwp,k,w->np", matches, list(mode.weights.values()), word_weights)
    function_words = sums[:, _FUNCTION_WORDS]
    lengths = mode.delta * (sums[:, _WORDS] - function_words) + (1 - mode.delta) * function_words
    with np.errstate(invalid="ignore", divide="ignore"):
        precision, recall = (matched / lengths).T
        f_mean = precision * recall / (mode.alpha * precision + (1 - mode.alpha) * recall)
        fragmentation = sums[:, _CHUNKS] / sums[:, _MATCHED_WORDS].mean(axis=1)
    return 100 * np.nan_to_num(f_mean * (1 - mode.gamma * fragmentation**mode.beta))
