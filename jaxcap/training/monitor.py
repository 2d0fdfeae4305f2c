"""What a person sees of training: a progress bar, log lines and TensorBoard curves."""

import collections
import logging
import statistics
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from jaxcap.base.progress import progress_bar
from jaxcap.config import TrainConfig
from jaxcap.devices import hosts
from jaxcap.training.curves import CurveWriter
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
