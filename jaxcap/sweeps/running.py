"""Training the jobs that have no result yet."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path

from jaxcap.cache import building
from jaxcap.data.material import open_material
from jaxcap.data.preparation import read_source
from jaxcap.errors import DivergenceError, InputError
from jaxcap.files import as_path, exists, read_json, write_json
from jaxcap.metrics import default_metrics
from jaxcap.models.registry import is_retrieval
from jaxcap.runs.evaluation import quick_metrics
from jaxcap.runs.folder import RunFolder
from jaxcap.runs.run import Run
from jaxcap.sweeps.groups import fix_test_groups
from jaxcap.sweeps.origin import Origin, current_origin
from jaxcap.sweeps.planning import Job, blaming, in_order
from jaxcap.sweeps.results import load_result, result_file, store_divergence, store_result
from jaxcap.training import fitting, parallel
from jaxcap.validation import check_best_metric, check_config, check_dataset_fits

logger = logging.getLogger(__name__)

_NEED_JAVA = ("meteor", "spice")


def train_missing(
    rows: Sequence[Sequence[Job]], results: Path, metrics: Sequence[str], split: str
) -> list[Job]:
    """Trains or resumes what the rows lack, and returns the jobs that divergence stopped."""
    missing = [[job for job in row if not load_result(job, results)] for row in rows]
    jobs = [job for job in in_order(missing) if not _is_done(job, results)]
    _check_ahead(in_order(rows), jobs, results, split)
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
            if not _train(job, results, metrics, split, _since_start(job, origin)):
                failed.append(job)
    return failed


def _train(job: Job, results: Path, metrics: Sequence[str], split: str, origin: Origin) -> bool:
    if job.rescores:
        _rescore(job, metrics)
        store_result(job, job.folder, results, **origin)
        return True
    is_new = load_result(job, results) is None  # Or else it is trained only as another's stage.
    if not is_new:
        logger.warning(
            "The folder of %s is gone, so it is trained again for the rows that need it. Its "
            "stored result stays, though its weights may now differ.",
            job,
        )
    fix_test_groups(job, results)
    try:
        run = fitting.fit(job.config, job.folder)
    except DivergenceError as error:
        logger.warning("%s diverged. %s", job, str(error).partition(". ")[0] + ".")
        if is_new:
            store_divergence(job, results, **origin)
        return False
    if is_new:
        if not is_retrieval(job.config.model.name) and (slow := _runnable_in_java(metrics)):
            run.evaluate(split, metrics=slow)
        store_result(job, job.folder, results, **origin)
    return True


def _rescore(job: Job, metrics: Sequence[str]) -> None:
    (base,) = job.needs
    folder = RunFolder(base.folder)
    if job.config.decode.distinctiveness and not folder.spotter_file.exists():
        fitting.fit(base.config, base.folder)  # Adds it to a run of an earlier release.
    run = Run(folder, job.config)
    examples = open_material(job.config, store=False).source.examples
    slow = _runnable_in_java(metrics)
    for split in ("val", "test"):
        if scored := [e for e in examples if e.split == split and e.captions]:
            run.evaluate(split, out=job.folder, metrics=quick_metrics(scored) + slow)


def _check_ahead(every: Sequence[Job], missing: Sequence[Job], results: Path, split: str) -> None:
    """Refuses now what would stop a later row, and results that are of other examples."""
    read = functools.cache(read_source)
    for job in missing:
        config = job.config
        with blaming(str(job)):
            check_config(config, parallel.device_count())
            if "generator" not in job.method and not job.rescores:
                is_shared = config.data.prepared and not config.data.has_source
                source = open_material(config).source if is_shared else read(config.data)
                for needed in ("train", split):
                    check_dataset_fits(config, source, needed)
                check_best_metric(config, source)
    for job in every:
        data, result = job.config.data, load_result(job, results)
        if not (result and result.annotations and data.path) or data.skip_broken:
            continue
        if exists(as_path(data.path)) and read(data).fingerprint() != result.annotations:
            raise InputError(
                f"{result_file(job, results)} is a result on other examples or captions than "
                f"{data.path} holds. Give this data another `dataset:` name, or other --results."
            )


def _since_start(job: Job, origin: Origin) -> Origin:
    """A run that was resumed by other code is no longer the work of one commit."""
    note = job.folder.with_suffix(".json")
    if not (RunFolder(job.folder).has_checkpoint and note.is_file()):
        write_json(note, origin)
    first: Origin = read_json(note)
    first["dirty"] |= first["commit"] != origin["commit"] or origin["dirty"]
    write_json(note, first)
    return first


def _is_done(job: Job, results: Path) -> bool:
    """Whether there is nothing left to do, even for a job that others start from."""
    result = load_result(job, results)
    return result is not None and (result.diverged or job.rescores or _has_finished(job))


def _has_finished(job: Job) -> bool:
    return RunFolder(job.folder).has_checkpoint and (job.folder / "metrics.json").is_file()


def _runnable_in_java(metrics: Sequence[str]) -> list[str]:
    wanted = [name for name in _NEED_JAVA if name in metrics]
    runnable = default_metrics(groups=False, changes=False, java=bool(wanted))
    return [name for name in wanted if name in runnable]
