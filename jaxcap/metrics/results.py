"""The detailed result of scoring, and its stored form."""

import dataclasses
from typing import Any

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Scores:
    """Scores of one set of examples. What was not asked for is empty.

    Attributes:
        total: each metric's corpus score.
        examples: how many examples were scored.
        unpredicted: how many more had references but no prediction.
        counted: how many examples each metric could judge.
        intervals: each metric's 95% bootstrap interval.
        baseline: the corpus scores of the predictions compared with.
        difference_intervals: the paired 95% interval of `total` minus `baseline`.
        per_example: scores by id, without the metrics that could not judge that example.
        subsets: the same for "changed" pairs, "distractor" pairs and each type of change.
    """

    total: dict[str, float]
    examples: int
    unpredicted: int
    counted: dict[str, int]
    intervals: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    baseline: dict[str, float] = dataclasses.field(default_factory=dict)
    difference_intervals: dict[str, tuple[float, float]] = dataclasses.field(default_factory=dict)
    per_example: dict[str, dict[str, float]] = dataclasses.field(default_factory=dict, repr=False)
    subsets: dict[str, "Scores"] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        """A value for `json.dump`, with one key for each attribute."""
        return {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
