"""Training the jobs that have no result yet."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.base.cache import building
from jaxcap.base.errors import DivergenceError, InputError
from jaxcap.config.registry import images_per_example, is_retrieval
from jaxcap.config.validation import check_best_metric, check_config, check_dataset_fits
from jaxcap.devices import parallel
from jaxcap.features.opening import open_data
from jaxcap.inference.judge import photos_of
from jaxcap.inference.retriever import open_similarity
from jaxcap.inference.run import Run
from jaxcap.metrics import default_metrics
from jaxcap.metrics.names import (
    NEED_JAVA,
    NEED_JUDGE,
    SCORED_NEIGHBOURS,
    quick_metrics,
)
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.neighbours import KeptGroups
from jaxcap.runs.precedent import RunSplit
from jaxcap.sweeps.archive import note_start
from jaxcap.sweeps.inputs import Inputs
from jaxcap.sweeps.method import with_lengths_of
from jaxcap.sweeps.planning import Job, blaming, in_order
from jaxcap.sweeps.results import (
    Origin,
    current_origin,
    load_result,
    since_start,
    store_divergence,
    store_result,
)
from jaxcap.training import fitting

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Training:
    """What all the jobs of one command share."""

    results: Path
    inputs: Inputs
    metrics: Sequence[str]
    split: str
    trust_code: bool


def missing_jobs(rows: Sequence[Sequence[Job]], results: Path) -> list[Job]:
    """Those without a result, after any stage that they need and whose run is gone."""
    missing = [[job for job in row if not load_result(job, results)] for row in rows]
    return [job for job in in_order(missing) if not _is_done(job, results)]


def train(jobs: Sequence[Job], training: Training) -> list[Job]:
    """Trains or resumes the jobs, and returns those that divergence stopped."""
    results = training.results
    _check_ahead(jobs, training)
    origin, failed = current_origin(), []
    for number, job in enumerate(jobs, start=1):
        with building(job.folder), blaming(str(job)):
            if _is_done(job, results):  # By another process, in the meantime.
                continue
            if lost := [need for need in job.needs if not _has_finished(need)]:
                logger.warning("Skipping %s: it needs %s, which has no finished run.", job, lost[0])
                failed.append(job)
                continue
            logger.info("Run %d of %d: %s, in %s", number, len(jobs), job, job.folder)
            if not _train(job, training, since_start(RunFolder(job.folder), origin)):
                failed.append(job)
    return failed


def _train(job: Job, training: Training, origin: Origin) -> bool:
    results, data = training.results, training.inputs.digests(job.config)
    if job.rescores:
        _rescore(job, training)
        store_result(job, job.folder, results, data=data, **origin)
        return True
    is_new = load_result(job, results) is None  # Or else it is trained only as another's stage.
    if not is_new:
        logger.warning(
            "The folder of %s is gone, so it is trained again for the rows that need it. Its "
            "stored result stays, though its weights may now differ.",
            job,
        )
    if job.is_fresh:
        note_start(job, training.inputs)
    _fix_test_groups(job, results)
    try:
        run = fitting.fit(job.config, job.folder, trust_code=training.trust_code)
    except DivergenceError as error:
        logger.warning("%s diverged. %s", job, str(error).partition(". ")[0] + ".")
        if is_new:
            store_divergence(job, results, data=data, **origin)
        return False
    if is_new:
        captions = not is_retrieval(job.config.model.name)
        if captions and (slow := _slow_metrics(training.metrics)):
            run.evaluate(training.split, metrics=slow)
        store_result(job, job.folder, results, data=data, **origin)
    return True


def _rescore(job: Job, training: Training) -> None:
    (base,) = job.needs
    folder = RunFolder(base.folder)
    decode = job.config.decode
    if (decode.distinctiveness and not folder.spotter_file.exists()) or (
        decode.no_change_threshold and not folder.no_change_file.exists()
    ):
        fitting.fit(base.config, base.folder, trust_code=training.trust_code)  # Adds only those.
    run = Run(folder, with_lengths_of(folder, job.config))
    recall = RunSplit(folder, job.config, is_own=True)
    examples = open_data(job.config, store=False, recall=recall).source.examples
    slow = _slow_metrics(training.metrics)
    for split in ("val", "test"):
        if scored := [e for e in examples if e.split == split and e.captions]:
            metrics = quick_metrics(scored) + slow
            run.evaluate(split, out=job.folder, metrics=metrics, overwrite=True)  # Its own folder.


def _check_ahead(missing: Sequence[Job], training: Training) -> None:
    """Refuses now what would stop a later row."""
    inputs, split = training.inputs, training.split
    judged = [name for name in NEED_JUDGE if name in training.metrics]
    for job in missing:
        config = job.config
        with blaming(str(job)):
            check_config(config, parallel.device_count())
            if judged and images_per_example(config.model.name) == 2:
                raise InputError(f"{judged[0]} is for photos, not pairs. Leave it out of metrics.")
            if "generator" not in job.method and not job.rescores:
                source = inputs.source(config) or open_data(config, store=False).source
                for needed in ("train", split):
                    check_dataset_fits(config, source, needed)
                check_best_metric(config, source)
                if judged and not is_retrieval(config.model.name):
                    examples = [e for e in source.examples if e.split == split]
                    photos_of(source.folder, examples)


def _is_done(job: Job, results: Path) -> bool:
    """Whether there is nothing left to do, even for a job that others start from."""
    result = load_result(job, results)
    return result is not None and (result.diverged or job.rescores or _has_finished(job))


def _has_finished(job: Job) -> bool:
    return RunFolder(job.folder).has_checkpoint and (job.folder / "metrics.json").is_file()


def _slow_metrics(metrics: Sequence[str]) -> list[str]:
    """Those of a sweep's metrics that training leaves out, and that this machine can run."""
    wanted = [name for name in NEED_JAVA if name in metrics]
    runnable = default_metrics(groups=False, changes=False, java=bool(wanted))
    return [name for name in metrics if name in NEED_JUDGE or (name in wanted and name in runnable)]


def _fix_test_groups(job: Job, results: Path) -> None:
    """Gives `job`'s VSE++ stage the groups in `results`, which the first such stage puts there.

    So all rows have one set of test groups, even if their VSE++ is lost and trained again. The
    file holds `format_version`, `annotations`, and each `test` photo's five neighbours by position.
    """
    stage = next((need for need in job.needs if need.key == job.method.get("data.groups")), None)
    if stage is None:
        return
    folder, file = RunFolder(stage.folder), results / "groups" / f"{stage.key}.json"
    if not file.is_file():
        recall = RunSplit(folder, job.config, is_own=True)
        dataset = open_data(job.config, folder.revision_of(job.config), recall=recall).prepare()
        if "test" not in dataset.scorable_splits:
            return
        similarity = open_similarity(stage.folder, dataset)
        neighbours = similarity(dataset.split("test").captioned(), SCORED_NEIGHBOURS)
        KeptGroups(dataset.manifest["annotations"], neighbours.tolist()).save(file)
    KeptGroups.load(file).save(folder.kept_groups_file)
