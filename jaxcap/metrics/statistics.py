"""A metric as a formula over sums of per-example statistics, and the intervals that follow.

In that form one pass over the captions gives the corpus score, each example's score, the score of
any subset, and bootstrap intervals.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import numpy as np

_RESAMPLES = 1000

BLOCKS = 40
_T_QUANTILE = 2.0227  # At 97.5%, for BLOCKS − 1 degrees of freedom.
# The others, such as BLEU, are no mean of the examples' scores.
_MEANS = (
    "cider",
    "cider_btw",
    "cider_rank",
    "dis_word_rate",
    "self_retrieval",
    "image_text_score",
    "change_type_accuracy",
    "change_object_accuracy",
    "caption_length",
)


@dataclasses.dataclass(frozen=True)
class Measurement:
    """One metric on one set of predictions.

    Attributes:
        statistics: [examples, columns]. A row of NaN marks an example that does not count.
        formula: maps sums of rows, [sums, columns], to their scores, [sums].
    """

    statistics: np.ndarray
    formula: Callable[[np.ndarray], np.ndarray]

    @property
    def counted(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.statistics[:, 0])))

    def total(self) -> float:
        return float(self.formula(np.nansum(self.statistics, axis=0, keepdims=True))[0])

    def per_example(self) -> np.ndarray:
        return self.formula(self.statistics)

    def subset(self, rows: Sequence[int]) -> "Measurement":
        return Measurement(self.statistics[list(rows)], self.formula)


def mean_of(values: Sequence[float | None] | np.ndarray, scale: float = 100) -> Measurement:
    """The mean of one value for each example, leaving out None and NaN."""
    column = scale * np.asarray(values, dtype=float)
    return Measurement(np.stack([column, np.where(np.isnan(column), np.nan, 1)], axis=1), _quotient)


def _quotient(sums: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return sums[:, 0] / sums[:, 1]


def bootstrap(measurements: Mapping[str, Measurement]) -> dict[str, np.ndarray]:
    """Each metric's scores on resamples of the examples.

    The draws depend only on the number of examples, so two systems' resamples are paired.
    """
    if not measurements:
        return {}
    tables = [measurement.statistics for measurement in measurements.values()]
    statistics = np.nan_to_num(np.hstack(tables))
    size = len(statistics)
    random = np.random.default_rng(0)
    draws = (random.integers(size, size=size) for _ in range(_RESAMPLES))
    sums = np.stack([np.bincount(draw, minlength=size) @ statistics for draw in draws])
    parts = np.hsplit(sums, np.cumsum([table.shape[1] for table in tables[:-1]], dtype=int))
    return {
        name: measurement.formula(part)
        for (name, measurement), part in zip(measurements.items(), parts, strict=True)
    }


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The central 95% of bootstrap scores."""
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def block_means(per_example: Mapping[str, Mapping[str, float]]) -> dict[str, list[float]]:
    """Each metric's mean in each block of examples. One that leaves a block empty is left out."""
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
    """Half the 95% interval of the difference of two systems, each `[seeds, BLOCKS]`.

    This is the method of batch means, which needs only a few stored numbers. The differences over
    the same blocks are independent and nearly normal, so Student's t gives their mean an interval.
    """
    differences = np.mean(ours, axis=0) - np.mean(theirs, axis=0)
    return float(_T_QUANTILE * differences.std(ddof=1) / BLOCKS**0.5)
