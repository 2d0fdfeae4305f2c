"""METEOR 1.5 (Denkowski and Lavie, 2014), aligned by the jar that pycocoevalcap ships."""

import re
from collections.abc import Sequence

import numpy as np

from jaxcap.errors import InputError
from jaxcap.metrics.java import java_version, program_folder, run_java
from jaxcap.metrics.measurement import Measurement

_SECONDS_TO_START = 300
_SECONDS_PER_CAPTION = 0.1

# The parameters for English, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_MATCH_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])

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


def meteor(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    """METEOR for captions whose tokens are joined by spaces."""
    requests = [
        " ||| ".join(["SCORE", *(text.replace("|||", "") for text in [*own, caption])]) + "\n"
        for caption, own in zip(captions, references, strict=True)
    ]
    jar = program_folder("meteor") / "meteor-1.5.jar"
    output = run_java(
        "meteor",
        ["-Xmx2G", "-jar", str(jar), "-", "-", "-stdio", "-l", "en", "-norm"],
        text="".join(requests),
        seconds=_SECONDS_TO_START + _SECONDS_PER_CAPTION * len(captions),
    )
    rows = [line.split() for line in _STATISTICS.findall(output)]
    if len(rows) != len(captions):
        raise InputError(
            f"METEOR scored {len(rows)} of {len(captions)} captions. "
            "Reinstall pycocoevalcap, or name the metrics that you want without meteor."
        )
    statistics = np.array(rows, dtype=float)
    # A caption that matches its reference whole and in order is not fragmented at all.
    is_whole = np.all(statistics[:, _MATCHED_WORDS] == statistics[:, _WORDS], axis=1)
    statistics[is_whole & (statistics[:, _CHUNKS] == 1), _CHUNKS] = 0
    return Measurement(statistics, _meteor_of)


def _meteor_of(sums: np.ndarray) -> np.ndarray:
    """The jar's final formula, repeated here so that subsets and resamples need no more Java."""
    word_weights = np.array([_DELTA, 1 - _DELTA])
    matches = sums[:, _MATCHES].reshape(-1, 4, 2, 2)
    matched = np.einsum("nkwp,k,w->np", matches, _MATCH_WEIGHTS, word_weights)
    function_words = sums[:, _FUNCTION_WORDS]
    lengths = _DELTA * (sums[:, _WORDS] - function_words) + (1 - _DELTA) * function_words
    with np.errstate(invalid="ignore", divide="ignore"):
        precision, recall = (matched / lengths).T
        f_mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        fragmentation = sums[:, _CHUNKS] / sums[:, _MATCHED_WORDS].mean(axis=1)
    return 100 * np.nan_to_num(f_mean * (1 - _GAMMA * fragmentation**_BETA))
