"""Judging each example of a split, and choosing those that the report shows."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxcap.datasets import Example
from jaxcap.metrics import score_in_detail
from jaxcap.metrics.change import CHANGE_TYPES, has_right_type
from jaxcap.report.gallery import Outcome
from jaxcap.text.tokenizer import words_of

_TYPICAL = 3
_WORST = 3


def judge(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, Outcome]:
    scores = score_in_detail(
        {example.id: predictions[example.id] for example in examples},
        {example.id: example.captions for example in examples},
        metrics=["cider"],
        per_example=True,
    ).per_example
    stated_type = functools.cache(_stated_type)
    outcomes = {}
    for example in examples:
        caption, change = predictions[example.id], example.metadata.get("change", {})
        outcomes[example.id] = Outcome(
            caption,
            scores[example.id]["cider"],
            change.get("type"),
            stated_type(caption) if change else None,
            _camera_distance(change.get("cameras")),
        )
    return outcomes


def choose_typical(outcomes: Mapping[str, Outcome]) -> list[str]:
    """The first of each type of change, or some spread over the split.

    Scores play no part, so the choice flatters no model and is the same for every run.
    """
    ids = list(outcomes)
    first_of = {outcomes[id_].true_type: id_ for id_ in reversed(ids)}
    by_type = [first_of[kind] for kind in CHANGE_TYPES if kind in first_of]
    spread = [ids[part * len(ids) // _TYPICAL] for part in range(_TYPICAL)]
    return list(dict.fromkeys(by_type + spread))[: max(len(by_type), _TYPICAL)]


def choose_worst(outcomes: Mapping[str, Outcome], besides: Sequence[str]) -> list[str]:
    others = (id_ for id_ in outcomes if id_ not in besides)
    return sorted(others, key=lambda id_: outcomes[id_].cider)[:_WORST]


def _stated_type(caption: str) -> str | None:
    tokens = words_of(caption)
    return next((kind for kind in CHANGE_TYPES if has_right_type(tokens, {"type": kind})), None)


def _camera_distance(cameras: Any) -> float | None:
    """One minus the cosine between the two positions, as in VACC's Figure 3."""
    try:
        before, after = (np.array(cameras[name], float).reshape(3) for name in ("before", "after"))
    except (KeyError, TypeError, ValueError):
        return None  # A user's scenes.json need not describe cameras as the generator does.
    lengths = np.linalg.norm(before) * np.linalg.norm(after)
    return max(0.0, float(1 - before @ after / lengths)) if 0 < lengths < np.inf else None
