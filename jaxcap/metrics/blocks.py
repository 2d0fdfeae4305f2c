"""Paired comparisons from a few stored numbers, by the method of batch means.

Examples are dealt into blocks, and each block keeps its mean score. Two systems' differences over
the same blocks are independent and nearly normal, so Student's t gives their mean an interval.
"""

from collections.abc import Mapping, Sequence

import numpy as np

BLOCKS = 40
_T_QUANTILE = 2.0227  # At 97.5%, for BLOCKS − 1 degrees of freedom.
# The others, such as BLEU, are no mean of the examples' scores.
_MEANS = (
    "cider",
    "cider_btw",
    "cider_rank",
    "dis_word_rate",
    "change_type_accuracy",
    "change_object_accuracy",
    "caption_length",
)


def block_means(per_example: Mapping[str, Mapping[str, float]]) -> dict[str, list[float]]:
    """Each metric's mean in each block. A metric that leaves a block empty is left out."""
    # Shuffled, since kinds of change take turns. RandomState's draws never change between releases.
    ids = list(per_example)
    scores = [per_example[ids[place]] for place in np.random.RandomState(0).permutation(len(ids))]
    means = {}
    for name in _MEANS:
        blocks = [[one[name] for one in scores[b::BLOCKS] if name in one] for b in range(BLOCKS)]
        if all(blocks):
            means[name] = [round(float(np.mean(block)), 3) for block in blocks]
    return means


def paired_margin(ours: Sequence[Sequence[float]], theirs: Sequence[Sequence[float]]) -> float:
    """Half the 95% interval of the difference of two systems, each `[seeds, BLOCKS]`."""
    differences = np.mean(ours, axis=0) - np.mean(theirs, axis=0)
    return float(_T_QUANTILE * differences.std(ddof=1) / BLOCKS**0.5)
