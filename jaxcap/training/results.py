"""What every run ends with: the best checkpoint's predictions and scores, and the report."""

import collections
import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from jaxcap.datasets import Dataset
from jaxcap.datasets.holdout import SplitRecord
from jaxcap.devices import hosts
from jaxcap.inference.evaluation import Evaluation
from jaxcap.inference.run import Run

if TYPE_CHECKING:
    from jaxcap.features.prepared import PreparedDataset

logger = logging.getLogger(__name__)

_NEARLY_ALL = 0.8
_ENOUGH_TO_TELL = 8


def finish(run: Run, source: Dataset, dataset: "PreparedDataset", record: SplitRecord) -> None:
    logger.info("Scoring the best checkpoint, from step %d.", run.step)
    evaluations = [
        run.evaluate_prepared(dataset, split, store_groups=True).flattered_by(
            record.shared_images(source, split)
        )
        for split in dataset.scorable_splits
    ]
    hosts.on_first(lambda: _write_results(run, source, evaluations))


def _write_results(run: Run, source: Dataset, evaluations: Sequence[Evaluation]) -> None:
    for evaluation in evaluations:
        evaluation.save(run.path, run.step)
    if evaluations:
        _warn_if_monotonous(evaluations[-1])
        with _without_losing_the_run("store examples"):
            # Imported here, so that training never depends on Matplotlib and its fonts.
            from jaxcap.inference.examples import store_gallery

            store_gallery(run.path, run.step, evaluations[-1], source.folder)
    with _without_losing_the_run("write the report"):
        from jaxcap.report import write_report

        write_report(run.path)


@contextlib.contextmanager
def _without_losing_the_run(job: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.warning("Could not %s. The checkpoints and scores are intact.", job, exc_info=True)


def _warn_if_monotonous(evaluation: Evaluation) -> None:
    if len(captions := evaluation.predictions.values()) < _ENOUGH_TO_TELL:
        return
    ((caption, count),) = collections.Counter(captions).most_common(1)
    if count >= _NEARLY_ALL * len(captions):
        logger.warning(
            "Nearly all outputs are the same: %d of the %d %s captions are %r. The model has not "
            "learned to look at the images. Add examples, train longer, or start from a trained "
            "run with train.init_from.",
            count,
            len(captions),
            evaluation.split,
            caption,
        )
