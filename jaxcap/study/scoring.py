"""Each model's retrieval accuracy, and the z-test between models (GdisCap, §5 and Table 3)."""

import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from jaxcap.study.answers import Answers
from jaxcap.study.formats import FORMAT_VERSION
from jaxcap.study.key import Key


def score_study(key: Key, participants: Sequence[Answers]) -> dict[str, Any]:
    """The results as JSON. Accuracies are times 100, and None for a model that nobody met."""
    models = {
        name: _accuracy([_hits(key, name, answers) for answers in participants])
        for name in key.models
    }
    counts = {name: (own["hits"], own["answers"]) for name, own in models.items() if own["answers"]}
    comparisons = []
    for first, second in itertools.combinations(counts, 2):
        z, p = z_test(*counts[first], *counts[second])
        comparisons.append({"first": first, "second": second, "z": z, "p": p})
    return {
        "format_version": FORMAT_VERSION,
        "study": key.study,
        "participants": len(participants),
        "questions": len(key.questions),
        "chance": fmean(100 / len(question.photos) for question in key.questions),
        "models": models,
        "comparisons": comparisons,
    }


def z_test(hits_a: int, count_a: int, hits_b: int, count_b: int) -> tuple[float, float]:
    """The two-sample z-test on proportions: z, and its two-sided p.

        z = (h_a / n_a − h_b / n_b) / √(q (1 − q) (1 / n_a + 1 / n_b))

    where q = (h_a + h_b) / (n_a + n_b) is the pooled proportion.
    """
    pooled = (hits_a + hits_b) / (count_a + count_b)
    error = math.sqrt(pooled * (1 - pooled) * (1 / count_a + 1 / count_b))
    z = (hits_a / count_a - hits_b / count_b) / error if error else 0.0  # All hits, or none.
    return z, math.erfc(abs(z) / math.sqrt(2))


def _hits(key: Key, model: str, answers: Answers) -> list[bool]:
    """Whether the participant found the target, for each of the model's captions answered."""
    form = key.form_of(answers.participant)
    return [
        answers.chosen[number] == question.target
        for number, question in enumerate(key.questions, start=1)
        if number in answers.chosen and question.models[form] == model
    ]


def _accuracy(hits: Sequence[Sequence[bool]]) -> dict[str, Any]:
    """The paper averages the participants' accuracies, so each person weighs the same."""
    accuracies = [100 * fmean(own) for own in hits if own]
    return {
        "accuracy": fmean(accuracies) if accuracies else None,
        "hits": sum(map(sum, hits)),
        "answers": sum(map(len, hits)),
        "participants": len(accuracies),
    }
