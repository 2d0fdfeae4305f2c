"""A trained run, as notebooks and the command line use it."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxcap.cache import fingerprint
from jaxcap.config import Config, load_config
from jaxcap.config.loading import Overrides, parse_overrides
from jaxcap.errors import InputError
from jaxcap.features.backbone import Backbone
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.files import PathLike
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.runs.evaluation import Evaluator, check_metrics
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.narrator import Narrator
from jaxcap.text.vocabulary import Vocabulary
from jaxcap.validation import check_dataset_fits

logger = logging.getLogger(__name__)

_OVERRIDABLE = ("decode.", "data.path", "data.scenes.", "features.backbone", "seed")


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
        vocabulary = Vocabulary.load(folder.vocabulary_file)
        self._narrator = Narrator(
            config, vocabulary, FeatureStatistics.load(folder.statistics_file)
        )
        with Checkpoints(folder.checkpoints, read_only=True) as checkpoints:
            self.step, self._params = checkpoints.restore_best()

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
        features = np.concatenate(list(self._backbone.extract(images)))
        rows = np.arange(len(images)).reshape(-1, count)
        pooled = self._narrator.statistics.standardise(features.mean((1, 2), dtype=np.float32))
        texts = self._narrator.describe(self._params, features, rows, pooled[rows[:, 0]])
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
        if metrics is not None:
            check_metrics(metrics, [e for e in source.examples if e.split == split])
        dataset = prepare(source, self._backbone)
        evaluation = Evaluator(self._narrator, dataset, split)(
            self._params, metrics, intervals=True
        )
        folder = Path(out) if out else self._results_folder(dataset.manifest["annotations"])
        evaluation.save(folder, self.step)
        logger.info("Evaluated step %d. Predictions and scores are in %s", self.step, folder)
        return evaluation.scores.total

    def _results_folder(self, annotations: str) -> Path:
        def conditions(config: Config, annotations: str) -> str:
            decode = vars(config.decode) | {"batch_size": None}
            return fingerprint([decode, config.seed, dataclasses.asdict(config.data), annotations])

        own = conditions(load_config(self._folder.config_file), self._manifest["annotations"])
        these = conditions(self.config, annotations)
        return self.path if these == own else self.path / "evaluations" / these[:8]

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
                "seed, data.path, data.scenes.* and features.backbone."
            )
        if key.startswith("data.scenes.") and config.data.path is not None:
            raise InputError(f"{key} has no effect while data.path is set. Add data.path=null.")
    if not folder.has_checkpoint:
        raise InputError(f"{path} has no checkpoint. Let it train further, or copy all of it.")
    return Run(folder, config)
