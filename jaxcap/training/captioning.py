"""The objective of the cross-entropy stage: its batches, its loss and its validation."""

from typing import Any

from jaxcap.batches.sampler import Sampler
from jaxcap.inference.caption_model import Narrator
from jaxcap.inference.evaluation import Evaluator
from jaxcap.models.change.contrastive import ContrastiveCaptioner
from jaxcap.training.caption_loss import CaptionLoss
from jaxcap.training.contrastive_loss import ContrastiveLoss
from jaxcap.training.sampled import SampledObjective


class CrossEntropyObjective(SampledObjective):
    def __init__(self, narrator: Narrator, sampler: Sampler, evaluator: Evaluator | None):
        config = narrator.config
        is_contrastive = isinstance(narrator.model, ContrastiveCaptioner)
        kind: type[CaptionLoss] = ContrastiveLoss if is_contrastive else CaptionLoss
        loss = kind(
            narrator.model,
            config.loss,
            narrator.statistics,
            config.data.group_size,
            config.train.precision,
        )
        super().__init__(loss, sampler)
        self._evaluator = evaluator

    def validate(self, params: Any) -> dict[str, float]:
        if self._evaluator is None:
            return {}
        return self._evaluator(params, self._evaluator.quick_metrics).scores.total
