"""The objective of the cross-entropy stage: its batches, its loss and its validation."""

from typing import Any

from jaxcap.batches.sampler import Sampler
from jaxcap.inference.caption_model import CaptionModel
from jaxcap.inference.evaluation import Evaluator
from jaxcap.models.change.contrastive import ContrastiveCaptioner
from jaxcap.training.caption_loss import CaptionLoss
from jaxcap.training.contrastive_loss import ContrastiveLoss
from jaxcap.training.sampled import SampledObjective


class CrossEntropyObjective(SampledObjective):
    def __init__(self, model: CaptionModel, sampler: Sampler, evaluator: Evaluator | None):
        config = model.config
        is_contrastive = isinstance(model.module, ContrastiveCaptioner)
        kind: type[CaptionLoss] = ContrastiveLoss if is_contrastive else CaptionLoss
        loss = kind(
            model.module,
            config.loss,
            model.statistics,
            config.data.group_size,
            config.train.precision,
        )
        super().__init__(loss, sampler)
        self._evaluator = evaluator

    def validate(self, params: Any) -> dict[str, float]:
        if self._evaluator is None:
            return {}
        return self._evaluator(params, self._evaluator.quick_metrics).scores.total
