"""A trained run, as notebooks and the command line use it."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxcap.cache import fingerprint
from jaxcap.config import Config, load_config
from jaxcap.config.loading import Overrides, parse_overrides
from jaxcap.data.neighbours import nearest_neighbours
from jaxcap.errors import InputError
from jaxcap.features.backbone import Backbone
from jaxcap.features.grids import Features
from jaxcap.files import PathLike
from jaxcap.metrics import Scores
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.evaluation import Evaluation, Evaluator, check_metrics
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.grouping import open_similarity
from jaxcap.runs.narrator import Narrator
from jaxcap.runs.retriever import Retriever
from jaxcap.runs.trained import Trained
from jaxcap.validation import check_dataset_fits

if TYPE_CHECKING:
    from jaxcap.data.prepared import PreparedDataset

logger = logging.getLogger(__name__)

_OVERRIDABLE = (
    "decode.",
    "data.path",
    "data.scenes.",
    "data.groups",
    "data.columns.",
    "data.skip_broken",
    "features.backbone",
    "features.path",
    "seed",
)


@dataclasses.dataclass(frozen=True)
class Caption:
    images: tuple[str, ...]  # One photo, or the before and the after image.
    caption: str


class Run:
    """The best checkpoint of a run folder. Made by `load_run` and `fit`."""

    def __init__(self, folder: RunFolder, config: Config):
        self.path: Path = folder.path
        self.config = config
        self._folder = folder
        self._manifest = folder.read_manifest()
        self._trained = Trained.load(folder, config)
        self.step = self._trained.step

    def caption(self, *images: PathLike) -> list[Caption]:
        """Describes image files: a before and an after image, or any number of photos.

        A group model contrasts each photo with the most similar of the others given.
        """
        count = self._narrator.model.images_per_example
        if count == 2 and len(images) != 2:
            raise InputError(
                f"{self.path} describes changes, so it takes two images, before and after, "
                f"not {len(images)}."
            )
        if not images:
            raise InputError("Name at least one image to describe.")
        features = Features.whole(np.concatenate(list(self._backbone.extract(images))))
        rows, narrator = np.arange(len(images)).reshape(-1, count), self._narrator
        pooled = narrator.statistics.standardise(features.pooled())[rows[:, 0]]
        groups = narrator.groups(rows, nearest_neighbours(pooled, narrator.neighbours_needed))
        texts = narrator.describe(self._trained.params, features, groups)
        return [
            Caption(tuple(str(images[row]) for row in example), text)
            for example, text in zip(rows, texts, strict=True)
        ]

    def evaluate(
        self,
        split: str = "test",
        *,
        out: PathLike | None = None,
        metrics: Sequence[str] | None = None,
    ) -> dict[str, float]:
        """Scores a split, and writes `predictions/`, `scores/` and `metrics.json` into `out`.

        By default `out` is the run folder. With other decoding or data than the run's own it
        is a folder under `evaluations/`, so that the run's results stay those of its config.
        """
        # Only evaluation needs TensorFlow, which takes seconds to import.
        from jaxcap.data.preparation import prepare, read_source

        source = read_source(self.config.data)
        check_dataset_fits(self.config, source, split)
        examples = [e for e in source.examples if e.split == split and e.captions]
        if not examples:
            raise InputError(f"The {split} split has no captions to score against. Add some.")
        if metrics is not None and not is_retrieval(self.config.model.name):
            check_metrics(metrics, examples)
        dataset = prepare(source, self._backbone)
        evaluation = self.evaluate_prepared(dataset, split, metrics, quick=False)
        folder = Path(out) if out else self._results_folder(dataset.manifest["annotations"])
        evaluation.save(folder, self.step)
        logger.info("Evaluated step %d. Predictions and scores are in %s", self.step, folder)
        return evaluation.scores.total

    def evaluate_prepared(
        self,
        dataset: "PreparedDataset",
        split: str,
        metrics: Sequence[str] | None = None,
        *,
        quick: bool = True,
    ) -> Evaluation:
        """With `quick`, computes the metrics that need no Java. VSE++ always gives its recalls."""
        config, vocabulary, statistics, _, params = self._trained
        if is_retrieval(config.model.name):
            captioned = dataset.split(split).captioned()
            recalls = Retriever(config, vocabulary, statistics).recalls(
                params, dataset.pooled, captioned
            )
            scores = Scores(recalls, len(captioned.examples), unpredicted=0, counted={})
            return Evaluation(split, config.decode, {}, None, scores)
        similarity = open_similarity(self._groups_source(), dataset)
        evaluator = Evaluator(self._narrator, dataset, split, similarity)
        return evaluator(params, evaluator.quick_metrics if quick else metrics, intervals=True)

    def _groups_source(self) -> Path | None:
        groups = self.config.data.groups
        if groups in (None, load_config(self._folder.config_file).data.groups):
            return self._folder.groups_source(self.config)
        return Path(str(groups)).expanduser()

    def _results_folder(self, annotations: str) -> Path:
        def conditions(config: Config, annotations: str) -> str:
            decode = vars(config.decode) | {"batch_size": None}
            return fingerprint([decode, config.seed, dataclasses.asdict(config.data), annotations])

        own = conditions(load_config(self._folder.config_file), self._manifest["annotations"])
        these = conditions(self.config, annotations)
        return self.path if these == own else self.path / "evaluations" / these[:8]

    @functools.cached_property
    def _narrator(self) -> Narrator:
        if is_retrieval(self.config.model.name):
            raise InputError(
                f"{self.path} is a run of VSE++, which writes no captions. It finds similar "
                "photos for a captioner whose data.groups names it."
            )
        return Narrator(self.config, self._trained.vocabulary, self._trained.statistics)

    @functools.cached_property
    def _backbone(self) -> Backbone:
        backbone = Backbone(self.config.features, self._folder.revision_of(self.config))
        self._folder.check_same_features(backbone.recipe)
        return backbone


def load_run(path: PathLike, overrides: Overrides = ()) -> Run:
    """Opens a run folder. `overrides` may change the decoding, and where data and weights lie."""
    folder = RunFolder(path)
    folder.read_manifest()
    config = load_config(folder.config_file, overrides)
    for key in parse_overrides(overrides):
        if not key.startswith(_OVERRIDABLE):
            raise InputError(
                f"{key} was fixed when {path} was trained. What can still change is decode.*, "
                "seed, data.path, data.scenes.*, data.groups, data.columns.*, data.skip_broken, "
                "features.backbone and features.path."
            )
        if key.startswith("data.scenes.") and config.data.path is not None:
            raise InputError(f"{key} has no effect while data.path is set. Add data.path=null.")
    return Run(folder, config)
