"""BLEU and ROUGE-L, computed by pycocoevalcap. Captions are tokens joined by spaces."""

import functools
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import BleuScorer, cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from jaxcap.metrics.measurement import Measurement, mean_of


def bleu(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[Measurement]:
    """BLEU-1 to BLEU-4."""
    rows = []
    for caption, own in zip(captions, references, strict=True):
        counts = cook_test(caption, cook_refs(own), eff="closest")
        rows.append([counts["testlen"], counts["reflen"], *counts["guess"], *counts["correct"]])
    statistics = np.array(rows, dtype=float)
    return [Measurement(statistics, functools.partial(_bleu_of, order=n)) for n in (1, 2, 3, 4)]


def _bleu_of(sums: np.ndarray, order: int) -> np.ndarray:
    # A corpus's BLEU is that of one sentence with the corpus's summed counts.
    scorer = BleuScorer(n=order)
    scorer.ctest = [
        {"testlen": row[0], "reflen": [row[1]], "guess": row[2:6], "correct": row[6:]}
        for row in sums.tolist()
    ]
    _, by_sentence = scorer.compute_score(option="closest")
    return 100 * np.array(by_sentence[-1])


def rouge_l(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Measurement:
    rouge = Rouge()
    pairs = zip(captions, references, strict=True)
    return mean_of([rouge.calc_score([caption], own) for caption, own in pairs])
