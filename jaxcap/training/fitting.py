"""`fit`: from a config to a trained and scored run folder."""

import dataclasses
import logging
from pathlib import Path

from jaxcap.config import Config
from jaxcap.data.preparation import open_inputs, prepare
from jaxcap.data.prepared import PreparedDataset, Split
from jaxcap.datasets import Dataset
from jaxcap.errors import InputError
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.files import PathLike
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.runs.evaluation import Evaluator, quick_metrics
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.narrator import Narrator
from jaxcap.runs.run import Run
from jaxcap.text.tokenizer import words_of
from jaxcap.text.vocabulary import Vocabulary
from jaxcap.training import loop, parallel
from jaxcap.training.captioning import CrossEntropyObjective
from jaxcap.validation import check_config, check_dataset_fits

logger = logging.getLogger(__name__)


def fit(config: Config, workdir: PathLike) -> Run:
    """Prepares the data, trains or resumes in `workdir`, and scores the best checkpoint."""
    folder = RunFolder(workdir)
    config = _as_stored(config, folder.steps_done)
    dataset = _checked_and_prepared(config, folder)
    training = dataset.split("train")

    if folder.has_checkpoint:
        vocabulary = Vocabulary.load(folder.vocabulary_file)
        statistics = FeatureStatistics.load(folder.statistics_file)
        folder.write_config(config)
    else:
        vocabulary, statistics = _build_vocabulary(config, training), dataset.statistics
        folder.start(config, dataset.manifest, vocabulary, statistics)

    narrator = Narrator(config, vocabulary, statistics)
    loop.train(CrossEntropyObjective(narrator, dataset, training), config, folder)
    _score_best_checkpoint(narrator, dataset, folder)
    return Run(folder, config)


def _checked_and_prepared(config: Config, folder: RunFolder) -> PreparedDataset:
    """Makes each check as soon as it can be made, so that a mistake costs no waiting."""
    check_config(config, parallel.device_count())
    folder.check_can_train(config)
    source, backbone = open_inputs(config, folder.revision_of(config))
    check_dataset_fits(config, source, "train")
    _check_best_metric(config, source)
    folder.check_same_inputs(source.fingerprint(), backbone.recipe)
    return prepare(source, backbone)


def _check_best_metric(config: Config, source: Dataset) -> None:
    scored = [e for e in source.examples if e.split == "val" and e.captions]
    if scored and config.train.best_metric not in (choices := quick_metrics(scored)):
        raise InputError(
            f"train.best_metric is {config.train.best_metric}, which validation on this dataset "
            f"does not compute. Choose from: {', '.join(choices)}."
        )


def _build_vocabulary(config: Config, training: Split) -> Vocabulary:
    captions = (words_of(caption) for example in training.examples for caption in example.captions)
    vocabulary = Vocabulary.build(captions, config.data.min_word_count)
    if not vocabulary.words:
        raise InputError(
            f"No word occurs {config.data.min_word_count} times in the training captions. "
            "Lower data.min_word_count, or add captions."
        )
    return vocabulary


def _score_best_checkpoint(narrator: Narrator, dataset: PreparedDataset, folder: RunFolder) -> None:
    with Checkpoints(folder.checkpoints, read_only=True) as checkpoints:
        step, params = checkpoints.restore_best()
    logger.info("Scoring the best checkpoint, from step %d.", step)
    for split in dataset.scorable_splits:
        evaluator = Evaluator(narrator, dataset, split)
        evaluator(params, evaluator.quick_metrics, intervals=True).save(folder.path, step)


def _as_stored(config: Config, steps_done: int) -> Config:
    """The config made true of the steps already taken, and from any working directory."""
    train = dataclasses.replace(config.train, steps=max(config.train.steps, steps_done))
    data, features = config.data, config.features
    if data.path is not None:
        data = dataclasses.replace(data, path=str(Path(data.path).expanduser().resolve()))
    if (weights := Path(features.backbone).expanduser()).is_dir():
        features = dataclasses.replace(features, backbone=str(weights.resolve()))
    return dataclasses.replace(config, data=data, features=features, train=train)
