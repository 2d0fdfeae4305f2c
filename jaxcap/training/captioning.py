"""The objective of the cross-entropy stage: its batches, its loss and its validation."""

from collections.abc import Iterator
from typing import Any

import jax

from jaxcap.data.batch import Batch
from jaxcap.data.pipeline import training_batches
from jaxcap.data.sampler import Sampler
from jaxcap.runs.evaluation import Evaluator
from jaxcap.runs.narrator import Narrator
from jaxcap.training.caption_loss import CaptionLoss


class CrossEntropyObjective:
    def __init__(self, narrator: Narrator, sampler: Sampler, evaluator: Evaluator | None):
        config = narrator.config
        self.loss = CaptionLoss(
            narrator.model, config.loss, narrator.statistics, config.data.group_size
        )
        self._sampler, self._evaluator = sampler, evaluator

    def init(self, key: jax.Array) -> Any:
        return jax.jit(self.loss.init)(key, self._sampler.specimen())

    def batches(self, first_step: int) -> Iterator[Batch]:
        return training_batches(self._sampler, first_step)

    def complete(self, params: Any, batch: Batch, step: int) -> Any:
        return batch

    def validate(self, params: Any) -> dict[str, float]:
        if self._evaluator is None:
            return {}
        return self._evaluator(params, self._evaluator.quick_metrics).scores.total
