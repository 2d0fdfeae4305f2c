"""Each row's results over its seeds, and what a reader must know about them."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxcap.metrics.blocks import paired_margin
from jaxcap.report.record import GENERATED
from jaxcap.sweeps.definition import Sweep
from jaxcap.sweeps.planning import Job
from jaxcap.sweeps.results import Result, SplitResult, load_result


class Estimate(NamedTuple):
    values: list[float]  # One for each seed.
    mean: float
    deviation: float | None  # The sample's, given several seeds.
    interval: list[float] | None  # The bootstrap's, given one.


class Difference(NamedTuple):
    mean: float
    interval: list[float] | None  # Paired, over examples.


@dataclasses.dataclass(frozen=True)
class RowSummary:
    name: str
    number: int  # Its place in the table, which sets its colour.
    steps: int
    seeds: int  # How many the file asks for.
    paper: dict[str, str]
    results: list[Result]
    scored: list[SplitResult]
    against: tuple[str, ...] = ()
    curve: str | None = None

    @property
    def diverged(self) -> int:
        return sum(result.diverged for result in self.results)

    @property
    def is_generated(self) -> bool:
        return any(result.generated for result in self.results)

    def estimate(self, metric: str) -> Estimate | None:
        """None unless every scored seed has the metric, so that n holds for the whole row."""
        if not self.scored or any(metric not in one.total for one in self.scored):
            return None
        values = [one.total[metric] for one in self.scored]
        if len(values) == 1:
            return Estimate(values, values[0], None, self.scored[0].intervals.get(metric))
        return Estimate(values, statistics.fmean(values), statistics.stdev(values), None)

    def minus(self, other: "RowSummary", metric: str) -> Difference | None:
        """The difference of the means over seeds. Only rows of the same examples can be paired."""
        ours, theirs = self.estimate(metric), other.estimate(metric)
        if ours is None or theirs is None:
            return None
        mean, scored = ours.mean - theirs.mean, self.scored + other.scored
        annotations = {result.annotations for result in self.results + other.results} - {None}
        if len(annotations) > 1 or any(metric not in one.blocks for one in scored):
            return Difference(mean, None)
        margin = paired_margin(*([one.blocks[metric] for one in r.scored] for r in (self, other)))
        return Difference(mean, [mean - margin, mean + margin])


@dataclasses.dataclass(frozen=True)
class Summary:
    sweep: Sweep
    split: str
    rows: list[RowSummary]

    def comparisons(self) -> list[tuple[RowSummary, RowSummary]]:
        """Each row with each one that it is `against`."""
        named = {row.name: row for row in self.rows}
        return [(row, named[name]) for row in self.rows for name in row.against]

    def human(self) -> dict[str, float]:
        """The scores of one reference against the others, if the rows are of photos."""
        return next((one.human for row in self.rows for one in row.scored if one.human), {})

    def notes(self) -> list[str]:
        """Sentences for below the table."""
        results = [result for row in self.rows for result in row.results]
        scored = [one for row in self.rows for one in row.scored]
        data = self.sweep.dataset or "the data"
        if any(row.is_generated for row in self.rows):
            data = GENERATED
        notes = [
            f"Scores on the {self.split} split of {data}: the mean ± standard deviation over n "
            "seeds, or one seed's score with its 95% bootstrap interval over examples."
        ]
        if self.comparisons():
            notes.append(
                "A difference is that of the means. Where it has an interval, that is a paired "
                "95% one over examples, which leaves out the variation between seeds."
            )
        if any(row.paper for row in self.rows):
            source = f" from {self.sweep.paper}" if self.sweep.paper else ""
            notes.append(f"Columns marked (paper) are copied{source}, and were not measured here.")
        if len({result.annotations for result in results} - {None}) > 1:
            notes.append("The rows were not all trained and scored on the same examples.")
        if len({one.groups for one in scored} - {None}) > 1:
            notes.append("The rows were not all scored on the same groups of similar photos.")
        if results:
            commits = ", ".join(sorted({_short_commit(result) for result in results}))
            devices = ", ".join(sorted({result.device for result in results}))
            notes.append(f"Code: {commits}. Device: {devices}.")
        return notes


def summarise(
    sweep: Sweep, jobs: Mapping[str, Sequence[Job]], results: Path, split: str
) -> Summary:
    rows = []
    for number, row in enumerate(sweep.rows):
        found = [result for job in jobs[row.name] if (result := load_result(job, results))]
        scored = [result.splits[split] for result in found if split in result.splits]
        steps = jobs[row.name][0].config.train.steps
        paper = row.paper if split == "test" else {}
        seeds, links = len(row.seeds), (row.against, row.curve)
        rows.append(RowSummary(row.name, number, steps, seeds, paper, found, scored, *links))
    return Summary(sweep, split, rows)


def _short_commit(result: Result) -> str:
    commit = result.commit[:10] if result.commit.isalnum() else result.commit
    return f"{commit} with changes" if result.dirty else commit
