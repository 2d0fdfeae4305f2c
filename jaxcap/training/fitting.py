"""`fit`: from a config to a trained and scored run folder."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable
from typing import Any

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, absolute, as_path, exists
from jaxcap.batches.sampler import Sampler
from jaxcap.config import Config, TrainConfig, load_config
from jaxcap.config.registry import is_retrieval
from jaxcap.config.trust import import_code_of
from jaxcap.config.validation import check_best_metric, check_config, check_dataset_fits
from jaxcap.datasets import Dataset
from jaxcap.datasets.split_record import SplitRecord
from jaxcap.devices import hosts, parallel
from jaxcap.features.division import images_in_two_splits
from jaxcap.features.opening import open_material
from jaxcap.features.preparation import some_of
from jaxcap.features.prepared import PreparedDataset
from jaxcap.features.split import Split
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.evaluation import Evaluator
from jaxcap.inference.retriever import Retriever
from jaxcap.inference.run import Run
from jaxcap.inference.similar_photos import similarity_of
from jaxcap.inference.trained import Trained
from jaxcap.inference.word_spotter import WordSpotter
from jaxcap.runs.checkpoints import Checkpoints
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.precedent import RunSplit
from jaxcap.text.verbatim import splitter
from jaxcap.text.vocabulary import Vocabulary
from jaxcap.training import loop, multihost, stages
from jaxcap.training.captioning import CrossEntropyObjective
from jaxcap.training.lengths import with_lengths
from jaxcap.training.objective import Objective
from jaxcap.training.results import finish
from jaxcap.training.retrieval import RetrievalObjective
from jaxcap.training.self_critical import SelfCriticalObjective
from jaxcap.training.unchanged_pairs import find_wordings, with_identical_pairs
from jaxcap.training.warm_start import inherit

logger = logging.getLogger(__name__)


def fit(config: Config, workdir: PathLike, *, trust_code: bool = False) -> Run:
    """Prepares the data, trains or resumes in `workdir`, and scores the best checkpoint.

    After `jax.distributed.initialize`, call it on every host.
    """
    folder = RunFolder(workdir)
    folder.check_is_free_or_a_run()
    if trust_code:
        import_code_of(folder.path, config.train.init_from, config.data.groups)
    with multihost.sole_use_of(folder):
        config = stages.as_resumed(_as_stored(config, folder.steps_done), folder)
        source, dataset, split = _checked_and_prepared(config, folder)
        hosts.on_first(lambda: _set_aside_damaged_checkpoints(folder))
        training, no_change = _training_split(config, dataset, folder)
        config, warm_start = _with_lengths(config, training, folder), None
        if folder.has_checkpoint:
            _warn_of_other_distinctiveness(config, folder)
            hosts.on_first(lambda: folder.describe_data(split, no_change))
            hosts.on_first(lambda: folder.resume(config, dataset.manifest))
        else:
            warm_start = _start(config, folder, dataset, training, split, no_change)
        folder.refresh()

        objective, sampler = _objective(config, dataset, training, folder)
        hosts.check_same("the first batch", next(sampler.choices(0))[1].tolist())
        if source.images_per_example == 1 and not is_retrieval(config.model.name):
            hosts.on_first(lambda: _add_word_spotter(folder, sampler, dataset.statistics))
        _warn_of_unfinished_decay(config.train)
        loop.train(objective, _within_max_epochs(config, sampler), folder, warm_start)
        folder.refresh()
        run = Run(folder, config)
        hosts.check_same("the best checkpoint", run.step)
        finish(run, source, dataset, split)
    return run


def _checked_and_prepared(
    config: Config, folder: RunFolder
) -> tuple[Dataset, PreparedDataset, SplitRecord]:
    """Makes each check as soon as it can be made, so that a mistake costs no waiting."""
    devices, is_new = parallel.global_device_count(), not folder.has_checkpoint
    check_config(config, devices)
    folder.check_can_train(config)
    if is_new:
        stages.check_stages(config, devices)
    earlier = stages.earlier_run(config) if is_new else None
    # The run whose weights this one goes on from must not meet its training images held out.
    runs = (folder, earlier or RunFolder(folder.start_stage))
    previous = next((run for run in runs if run.has_checkpoint), None)
    recall = RunSplit(previous, config, is_own=previous is folder) if previous else None
    material = open_material(config, (earlier or folder).revision_of(config), recall=recall)
    check_dataset_fits(config, material.source, "train")
    check_best_metric(config, material.source)
    folder.check_same_inputs(material.annotations, material.contents, material.recipe)
    if is_new:
        stages.check_stage_inputs(config, material.source, material.recipe)
    multihost.check_hosts_agree(config, material.annotations, material.recipe)
    if shared := list(images_in_two_splits(material.source)):
        logger.warning(
            "Some images are in two splits, %s in all:%s", f"{len(shared):,}", some_of(shared)
        )
    split = SplitRecord.of(material.source, recall.record if recall else None)
    return material.source, material.prepare(), split


def _set_aside_damaged_checkpoints(folder: RunFolder) -> None:
    with Checkpoints(folder.checkpoints, read_only=True) as checkpoints:
        checkpoints.set_aside_damaged(folder.damaged)


def _training_split(
    config: Config, dataset: PreparedDataset, folder: RunFolder
) -> tuple[Split, list[str] | None]:
    """What the run trains on and, for pairs, its ways to say that nothing changed."""
    training = dataset.split("train")
    if len(training.examples[0].images) == 1:
        return training, None
    wordings = folder.read_no_change() if folder.has_checkpoint else None
    if wordings is None:
        wordings = find_wordings(config, training, dataset.contents)
    return with_identical_pairs(config, training, wordings), wordings


def _with_lengths(config: Config, training: Split, folder: RunFolder) -> Config:
    vocabulary = (
        folder.read_vocabulary()
        if folder.has_checkpoint
        else Vocabulary([], verbatim=config.data.verbatim)
    )
    words = vocabulary.split
    return with_lengths(config, [len(words(c)) for e in training.examples for c in e.captions])


def _start(
    config: Config,
    folder: RunFolder,
    dataset: PreparedDataset,
    training: Split,
    split: SplitRecord,
    no_change: list[str] | None,
) -> Callable[[Any], Any] | None:
    """Begins a run, after its earlier stages. Returns what fills in their parameters, if any."""
    vocabulary, statistics = _build_vocabulary(config, training), dataset.statistics
    if no_change and config.train.identical_pairs:  # However rare its words are.
        words = vocabulary.split(no_change[0])
        vocabulary = vocabulary.extended(Vocabulary(words, verbatim=vocabulary.verbatim))
    warm_start = None
    if start := stages.complete_stages(config, folder, dataset.manifest, fit):
        earlier = Trained.load(start)
        hosts.check_same("the step to start from", earlier.step)
        logger.info("Starting from step %d of %s.", earlier.step, start.path)
        vocabulary, statistics = earlier.vocabulary.extended(vocabulary), earlier.statistics
        warm_start = functools.partial(inherit, earlier, len(vocabulary))
    hosts.on_first(lambda: folder.start(config, dataset.manifest, vocabulary, statistics))
    hosts.on_first(lambda: folder.describe_data(split, no_change))
    return warm_start


def _build_vocabulary(config: Config, training: Split) -> Vocabulary:
    captions = (caption for example in training.examples for caption in example.captions)
    words = map(splitter(config.data.verbatim), captions)
    vocabulary = Vocabulary.build(words, config.data.min_word_count, verbatim=config.data.verbatim)
    if not vocabulary.words:
        raise InputError(
            f"No word occurs {config.data.min_word_count} times in the training captions. "
            "Lower data.min_word_count, or add captions."
        )
    return vocabulary


def _objective(
    config: Config, dataset: PreparedDataset, training: Split, folder: RunFolder
) -> tuple[Objective, Sampler]:
    vocabulary = folder.read_vocabulary()
    statistics = FeatureStatistics.load(folder.statistics_file)
    has_validation = "val" in dataset.scorable_splits
    if is_retrieval(config.model.name):
        retriever = Retriever(config, vocabulary, statistics)
        sampler = Sampler(config, training, dataset.pooled, vocabulary)
        validation = dataset.split("val").captioned() if has_validation else None
        return RetrievalObjective(retriever, sampler, dataset.pooled, validation), sampler
    # Without a spotter, so that decode.distinctiveness has no say in the choice of a checkpoint.
    model = CaptionModel(config, vocabulary, statistics, no_change=folder.read_no_change() or ())
    similarity = similarity_of(folder, config, dataset, store=True)
    sampler = Sampler(config, training, dataset.features, vocabulary, similarity)
    evaluator = Evaluator(model, dataset, "val", similarity) if has_validation else None
    is_rewarded = config.train.objective == "self_critical"
    kind = SelfCriticalObjective if is_rewarded else CrossEntropyObjective
    return kind(model, sampler, evaluator), sampler


def _add_word_spotter(folder: RunFolder, sampler: Sampler, statistics: FeatureStatistics) -> None:
    # Without a checkpoint, a file that is there may be of another try's data.
    if not (folder.has_checkpoint and exists(folder.spotter_file)):
        size = len(folder.read_vocabulary())
        spotter = WordSpotter.fit(sampler.split.pooled, statistics, sampler.captions, size)
        spotter.save(folder.spotter_file)


def _warn_of_other_distinctiveness(config: Config, folder: RunFolder) -> None:
    stored = load_config(folder.config_file).decode.distinctiveness
    if stored != config.decode.distinctiveness:
        logger.warning(
            "This run's captions change with decode.distinctiveness, from %g to %g.",
            stored,
            config.decode.distinctiveness,
        )


def _warn_of_unfinished_decay(train: TrainConfig) -> None:
    if train.decay_steps not in (None, train.steps):
        logger.warning(
            "This run's learning rate decays until step %d, and its training ends at step %d.",
            train.decay_steps,
            train.steps,
        )


def _within_max_epochs(config: Config, sampler: Sampler) -> Config:
    train = config.train
    if train.max_epochs is None:
        return config
    most = math.ceil(train.max_epochs * sampler.epoch_size() / train.batch_size)
    if most < train.steps:
        logger.info("train.max_epochs=%d ends this run at step %d.", train.max_epochs, most)
    return dataclasses.replace(
        config, train=dataclasses.replace(train, steps=min(train.steps, most))
    )


def _as_stored(config: Config, steps_done: int) -> Config:
    """The config made true of the steps already taken, and from any working directory."""

    def whole(path: str | None) -> str | None:
        return path and str(absolute(as_path(path)))

    def whole_if_found(name: str | None) -> str | None:
        """Leaves the name of a shipped config, or of a model on the Hub."""
        return whole(name) if name and as_path(name).exists() else name

    data, features, train = config.data, config.features, config.train
    return dataclasses.replace(
        config,
        data=dataclasses.replace(
            data,
            path=whole(data.path),
            prepared=whole(data.prepared),
            groups=whole_if_found(data.groups),
        ),
        features=dataclasses.replace(
            features,
            path=whole(features.path),
            backbone=str(whole_if_found(features.backbone)),
        ),
        train=dataclasses.replace(
            train, steps=max(train.steps, steps_done), init_from=whole_if_found(train.init_from)
        ),
    )
