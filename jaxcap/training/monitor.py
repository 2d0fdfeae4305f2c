"""What a person sees of training: a progress bar, log lines and TensorBoard curves."""

import collections
import contextlib
import logging
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from jaxcap.base.files import copy_file, in_bucket
from jaxcap.base.progress import progress_bar
from jaxcap.config import TrainConfig
from jaxcap.devices import hosts
from jaxcap.training.optimizer import learning_rate_schedule

logger = logging.getLogger(__name__)

_HEADLINES = (
    "cider",
    "bleu_4",
    "change_type_accuracy",
    "change_object_accuracy",
    "dis_word_rate",
    "caption_recall_10",
)


class Monitor:
    def __init__(self, folder: Path, config: TrainConfig, first_step: int):
        self._config = config
        self._writer = CurveWriter(folder) if hosts.is_first() else None
        self._bar = progress_bar("Training", config.steps, "step", initial=first_step)
        self._recent: dict[str, list[float]] = collections.defaultdict(list)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()

    def trained(self, step: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._recent[name].append(value)
        if step % self._config.log_every == 0 or step == self._config.steps:
            means = {name: statistics.fmean(values) for name, values in self._recent.items()}
            means["learning_rate"] = float(learning_rate_schedule(self._config)(step - 1))
            self._recent.clear()
            self._write("train", step, means)
            self._bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)
        self._bar.update()

    def validated(self, step: int, scores: Mapping[str, float]) -> None:
        self._write("val", step, scores)
        names = dict.fromkeys([self._config.best_metric, *_HEADLINES])
        shown = ", ".join(f"{name} {scores[name]:.1f}" for name in names if name in scores)
        self.say(f"Step {step}, validation: {shown}")

    def say(self, message: str) -> None:
        if sys.stderr.isatty():
            self._bar.clear()
        else:
            print(file=sys.stderr)  # Ends the bar's line in a log file.
        logger.info("%s", message)

    def publish(self) -> None:
        """Brings the curves in a bucket up to date. Those on a disk always are."""
        if self._writer:
            self._writer.publish()

    def _write(self, prefix: str, step: int, values: Mapping[str, float]) -> None:
        if self._writer:
            self._writer.write(step, {f"{prefix}/{name}": value for name, value in values.items()})


class CurveWriter:
    """Writes the files that a report reads.

    TensorBoard's own writer works in a thread, where a full disk would go unreported.
    """

    def __init__(self, folder: Path):
        self._target = folder / f"events.out.tfevents.{int(time.time())}.{uuid.uuid4().hex[:8]}"
        # Nothing can be appended to a file in a bucket.
        self._scratch = tempfile.TemporaryDirectory() if in_bucket(folder) else None
        self._file = Path(self._scratch.name, "events") if self._scratch else self._target
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._append(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def write(self, step: int, values: Mapping[str, float]) -> None:
        summaries = (scalar_pb(tag, value) for tag, value in values.items())
        self._append(*(Event(wall_time=time.time(), step=step, summary=s) for s in summaries))

    def publish(self) -> None:
        if self._scratch:
            copy_file(self._file, self._target)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _append(self, *events: Event) -> None:
        with contextlib.closing(RecordWriter(self._file.open("ab"))) as records:
            for event in events:
                records.write(event.SerializeToString())
