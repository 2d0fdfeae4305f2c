"""A trained run, as notebooks and the command line use it."""

import dataclasses
import functools
import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from jaxcap.base.cache import fingerprint, use_compilation_cache
from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, as_path, exists
from jaxcap.base.outputs import Outputs
from jaxcap.batches.groups import FixedGroups
from jaxcap.batches.search import nearest_neighbours
from jaxcap.config import Columns, Config, load_config
from jaxcap.config.loading import Overrides, parse_overrides, settled_as, with_values
from jaxcap.config.registry import is_retrieval
from jaxcap.config.validation import check_dataset_fits, check_keys_fit_model
from jaxcap.devices import hosts
from jaxcap.features.grids import Features
from jaxcap.features.opening import Material, open_material
from jaxcap.features.precomputed import Importer, is_precomputed
from jaxcap.features.preparation import open_features
from jaxcap.features.prepared import PreparedDataset
from jaxcap.features.source import FeatureSource, read_all
from jaxcap.inference.bulk import BulkCaptioner
from jaxcap.inference.bulk_input import read_input
from jaxcap.inference.bulk_output import BulkOutput, check_output
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.captions import Caption, GroupedFiles
from jaxcap.inference.evaluation import Evaluation, Evaluator, result_files
from jaxcap.inference.retriever import Retriever
from jaxcap.inference.similar_photos import open_similarity, similarity_of
from jaxcap.inference.trained import Trained
from jaxcap.inference.word_spotter import WordSpotter
from jaxcap.metrics import Scores
from jaxcap.metrics.names import check_metrics
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.precedent import RunSplit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_OVERRIDABLE = (
    "decode.",
    "data.path",
    "data.prepared",
    "data.scenes.",
    "data.groups",
    "data.columns.",
    "data.encoding",
    "data.skip_broken",
    "features.backbone",
    "features.path",
    "seed",
)
_OTHER_DATA = ("data.path", "data.scenes.", "features.path")  # Than `data.prepared` holds.
_MOST_AT_ONCE = 4096  # Beyond that, the images of feature files would fill the memory.


class Run:
    """The best checkpoint of a run folder. Made by `load_run` and `fit`."""

    def __init__(self, folder: RunFolder, config: Config, overridden: Collection[str] = ()):
        self.path: Path = folder.path
        self.config = config
        self._folder, self._overridden = folder, overridden
        self._manifest = folder.read_manifest()
        self._stored = load_config(folder.config_file)
        self._own_groups = folder.groups_source(self._stored)
        self._trained = Trained.load(folder, config)
        self.step = self._trained.step

    def caption(self, *images: PathLike) -> list[Caption]:
        """Describes image files: a before and an after image, or any number of photos.

        A group model contrasts each photo with the most similar of the others given. A run on
        precomputed features takes feature files, or `FILE#ID` for one of a file's images.
        """
        return self._describe(self._read_files(images))

    def figure(self, *images: PathLike) -> "Figure":
        """The captions that `caption` gives, drawn with what the model attended to."""
        return self.caption_and_draw(images)[1]

    def caption_and_draw(self, images: Sequence[PathLike]) -> tuple[list[Caption], "Figure"]:
        from jaxcap.inference.examples import draw_captions

        captions = self._describe(files := self._read_files(images))
        texts = [caption.caption for caption in captions]
        return captions, draw_captions(self.model, self._trained.params, *files, texts)

    def caption_all(
        self, table_or_folder: PathLike, out: PathLike, *, overwrite: bool = False
    ) -> list[Caption]:
        """Describes all that a table, a folder or a feature file holds, and writes the file `out`.

        That is `.csv`, which keeps a table's columns, or `.json` in COCO's results format. Called
        again with the same `out`, it does only what is unfinished or has changed. Without
        `overwrite`, it replaces no file but its own unedited output.

        Returns:
          A caption for each row. One whose file is missing or broken is empty, with an `error`.
        """
        path, out = as_path(table_or_folder), as_path(out)
        check_output(out, path, self.config.data.path)
        # The headers of the training table need not be those of this one.
        columns = [self.config.data.columns]
        if Columns() != columns[0] == self._stored.data.columns:
            columns.append(Columns())
        count = self.model.module.images_per_example
        bulk = read_input(path, self._file_source, count, columns, self._encoding_of_input)
        output = BulkOutput(out, bulk, run=self.path, overwrite=overwrite)
        captions = BulkCaptioner(self.model, self._trained.params, self._file_source)(bulk, out)
        output.write(captions)
        failed = sum(bool(caption.error) for caption in captions)
        skipped = f", and skipped {failed:,} with a missing or broken file" if failed else ""
        logger.info("Captioned %s into %s%s.", f"{len(captions) - failed:,}", out, skipped)
        return captions

    def evaluate(
        self,
        split: str = "test",
        *,
        out: PathLike | None = None,
        metrics: Sequence[str] | None = None,
        overwrite: bool = False,
    ) -> dict[str, float]:
        """Scores a split, and writes `predictions/`, `scores/` and `metrics.json` into `out`.

        By default `out` is the run folder. With other decoding or data than the run's own it
        is a folder under `evaluations/`, so that the run's results stay those of its config.
        Without `overwrite`, it replaces no file in another `out` but its own unedited output.
        """
        recall = RunSplit(self._folder, self.config, is_own=True)
        revision = self._folder.revision_of(self.config)
        material = open_material(self.config, revision, store=False, recall=recall)
        check_dataset_fits(self.config, source := material.source, split)
        self._folder.check_same_features(material.recipe)
        if (groups := self._groups_source()) and groups.suffix == ".json":
            FixedGroups(groups).check_fits(source, needed=1)
        examples = [e for e in source.examples if e.split == split and e.captions]
        if not examples:
            raise InputError(f"The {split} split has no captions to score against. Add some.")
        if metrics is not None and not is_retrieval(self.config.model.name):
            check_metrics(metrics, examples)
        folder = as_path(out) if out else self._results_folder(material)
        inputs = [path for path in (self.path, self.config.data.path, groups) if path]
        files = result_files(folder, split)
        outputs = Outputs("evaluate", files, inputs=inputs, overwrite=overwrite)

        evaluation = self.evaluate_prepared(material.prepare(), split, metrics, quick=False)
        if recall.record:
            evaluation = evaluation.flattered_by(recall.record.shared_images(source, split))

        def save() -> None:
            with outputs.writing():
                evaluation.save(folder, self.step)

        hosts.on_first(save)
        logger.info("Evaluated step %d. Predictions and scores are in %s", self.step, folder)
        return evaluation.scores.total

    def evaluate_prepared(
        self,
        dataset: PreparedDataset,
        split: str,
        metrics: Sequence[str] | None = None,
        *,
        quick: bool = True,
        store_groups: bool = False,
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
        if (groups := self._groups_source()) == self._own_groups:
            similarity = similarity_of(self._folder, self._stored, dataset, store=store_groups)
        else:
            similarity = open_similarity(groups, dataset)
        evaluator = Evaluator(self.model, dataset, split, similarity)
        return evaluator(params, evaluator.quick_metrics if quick else metrics, intervals=True)

    def _read_files(self, files: Sequence[PathLike]) -> GroupedFiles:
        model = self.model
        count = model.module.images_per_example
        if not files:
            raise InputError("Name at least one image to describe.")
        entries = [entry for own in self._file_source.open_files(files) for entry in own]
        if count == 2 and len(entries) != 2:
            raise InputError(
                f"{self.path} describes changes, so it takes two images, before and after, "
                f"not {len(entries)}."
            )
        if len(entries) > max(_MOST_AT_ONCE, len(files)):
            raise InputError(
                f"That is {len(entries):,} images, and the limit is {_MOST_AT_ONCE:,} at once. "
                f"Use --input and --out, or name one image, as in {entries[0].address}."
            )
        features = Features.stack(list(read_all(self._file_source, entries)))
        rows = np.arange(len(entries)).reshape(-1, count)
        pooled = model.statistics.standardise(features.pooled())[rows[:, 0]]
        groups = model.groups(rows, nearest_neighbours(pooled, model.neighbours_needed))
        return GroupedFiles(features, groups, [entry.address for entry in entries])

    def _describe(self, files: GroupedFiles) -> list[Caption]:
        features, groups, names = files
        texts = self.model.describe(self._trained.params, features, groups)
        return [
            Caption(tuple(names[row] for row in group[0]), text)
            for group, text in zip(groups, texts, strict=True)
        ]

    def _groups_source(self) -> Path | None:
        groups = self.config.data.groups
        if groups in (None, self._stored.data.groups):
            return self._folder.groups_source(self.config)
        return as_path(str(groups))

    @property
    def _encoding_of_input(self) -> str | None:
        """Only one that is stated now: the training table's says nothing of another table."""
        return self.config.data.encoding if "data.encoding" in self._overridden else None

    def _results_folder(self, material: Material) -> Path:
        def conditions(config: Config, annotations: str) -> str:
            decode = vars(config.decode) | {"batch_size": None}
            data = dataclasses.asdict(config.data)
            del data["prepared"]
            return fingerprint([decode, config.seed, data, config.features.path, annotations])

        own = conditions(self._stored, self._manifest["annotations"])
        these = conditions(self.config, material.annotations)
        if len({self._manifest.get("contents"), material.contents} - {None}) > 1:
            these = fingerprint([these, material.contents])  # Other photos under the same names.
        return self.path if these == own else self.path / "evaluations" / these[:8]

    @functools.cached_property
    def model(self) -> CaptionModel:
        if is_retrieval(self.config.model.name):
            raise InputError(
                f"{self.path} is a run of VSE++, which writes no captions. It finds similar "
                "photos for a captioner whose data.groups names it."
            )
        trained, spotter = self._trained, None
        if self.config.decode.distinctiveness:
            if not exists(self._folder.spotter_file):
                raise self._lacks(self._folder.spotter_file, "distinctiveness")
            spotter = WordSpotter.load(self._folder.spotter_file)
        no_change = self._folder.read_no_change()
        if self.config.decode.no_change_threshold and no_change is None:
            raise self._lacks(self._folder.no_change_file, "decode.no_change_threshold")
        return CaptionModel(
            self.config, trained.vocabulary, trained.statistics, spotter, no_change or ()
        )

    def _lacks(self, file: Path, user: str) -> InputError:
        return InputError(
            f"{self.path} has no {file.name}, which {user} needs. This adds it, and repeats no "
            f"training: python -m jaxcap.train --config {self._folder.config_file} "
            f"--workdir {self.path}"
        )

    @functools.cached_property
    def _file_source(self) -> FeatureSource:
        """What reads a user's files. It needs none of those that the run was trained on."""
        if is_precomputed(recipe := self._manifest["preprocessing"]):
            return Importer(self.config.features, recipe)
        features = open_features(self.config, self._folder.revision_of(self.config))
        self._folder.check_same_features(features.recipe)
        return features


def load_run(path: PathLike, overrides: Overrides = (), *, trust_code: bool = False) -> Run:
    """Opens a run folder. `overrides` may change the decoding, and where data and weights lie.

    A run whose model is a module outside jaxcap needs `trust_code`, unless that is imported.
    """
    use_compilation_cache()
    folder = RunFolder(path)
    manifest = folder.read_manifest()
    config = load_config(folder.config_file, overrides, trust_code=trust_code)
    config = settled_as(config, stored := load_config(folder.config_file))
    if is_precomputed(manifest["preprocessing"]) != (config.features.path is not None):
        raise InputError(
            f"{path} was trained on {manifest['backbone']['name']}, and a backbone and "
            "precomputed features cannot stand in for each other. Leave out features.path."
        )
    for key in (keys := parse_overrides(overrides)):
        if not key.startswith(_OVERRIDABLE):
            raise InputError(
                f"{key} was fixed when {path} was trained. What can still change is decode.*, "
                "seed, data.path, data.prepared, data.scenes.*, data.groups, data.columns.*, "
                "data.encoding, data.skip_broken, features.backbone and features.path."
            )
        if key.startswith("data.scenes.") and config.data.path is not None:
            raise InputError(f"{key} has no effect while data.path is set. Add data.path=null.")
    check_keys_fit_model(config)
    names_other_data = config.data.has_source and any(key.startswith(_OTHER_DATA) for key in keys)
    if names_other_data and "data.prepared" not in keys:
        config = dataclasses.replace(config, data=dataclasses.replace(config.data, prepared=None))
    if config.data.path != stored.data.path and "data.encoding" not in keys:
        config = with_values(config, {"data.encoding": None})  # It was that of another file.
    return Run(folder, config, keys)
