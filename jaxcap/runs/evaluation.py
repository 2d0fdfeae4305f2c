"""Captioning a split, scoring the captions, and storing both."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcap.data.groups import nearest_neighbours
from jaxcap.datasets import Example
from jaxcap.errors import InputError
from jaxcap.files import read_json, write_json
from jaxcap.metrics import Scores, default_metrics, score_in_detail
from jaxcap.runs.narrator import Narrator

if TYPE_CHECKING:
    from jaxcap.data.prepared import PreparedDataset

# GdisCap's K. It is the same for every model, so that their distinctiveness can be compared.
SCORED_NEIGHBOURS = 5


@dataclasses.dataclass(frozen=True)
class Evaluation:
    split: str
    predictions: dict[str, str]
    scores: Scores

    def save(self, folder: Path) -> None:
        results = [
            {"image_id": _coco_id(id_), "caption": caption}
            for id_, caption in self.predictions.items()
        ]
        write_json(folder / "predictions" / f"{self.split}.json", results)
        write_json(folder / "scores" / f"{self.split}.json", self.scores.to_json())
        summary = folder / "metrics.json"
        others = read_json(summary) if summary.exists() else {}
        write_json(summary, others | {self.split: self.scores.total})


def quick_metrics(examples: Sequence[Example]) -> list[str]:
    """The metrics that apply to a split and need no Java."""
    return default_metrics(groups=_has_groups(examples), changes=_has_changes(examples), java=False)


class Evaluator:
    """Evaluates any number of parameter sets on one split."""

    def __init__(self, narrator: Narrator, dataset: "PreparedDataset", split: str):
        self._narrator, self._features = narrator, dataset.features
        self._split = dataset.split(split)
        examples = self._split.examples
        places = [place for place, example in enumerate(examples) if example.captions]
        if not places:
            raise InputError(f"The {split} split has no captions to score against. Add some.")
        scored = [examples[place] for place in places]
        self.quick_metrics = quick_metrics(scored)
        self._references = {example.id: example.captions for example in scored}
        self._changes = self._groups = None
        if _has_changes(scored):
            self._changes = {example.id: example.metadata["change"] for example in scored}
        if _has_groups(scored):
            neighbours = nearest_neighbours(self._split.pooled[places], SCORED_NEIGHBOURS)
            self._groups = {
                example.id: [scored[other].id for other in others]
                for example, others in zip(scored, neighbours, strict=True)
            }

    def __call__(
        self, params: Any, metrics: Sequence[str] | None = None, *, intervals: bool = False
    ) -> Evaluation:
        split = self._split
        captions = self._narrator.describe(params, self._features, split.rows, split.pooled)
        predictions = {e.id: caption for e, caption in zip(split.examples, captions, strict=True)}
        scores = score_in_detail(
            {id_: predictions[id_] for id_ in self._references},
            self._references,
            metrics=metrics,
            groups=self._groups,
            changes=self._changes,
            intervals=intervals,
        )
        return Evaluation(split.name, predictions, scores)


def _has_changes(examples: Sequence[Example]) -> bool:
    return all("change" in example.metadata for example in examples)


def _has_groups(examples: Sequence[Example]) -> bool:
    return len(examples) > SCORED_NEIGHBOURS and len(examples[0].images) == 1


def _coco_id(id_: str) -> int | str:
    """COCO's tools want numeric ids as numbers."""
    return int(id_) if id_.isdecimal() and str(int(id_)) == id_ else id_
