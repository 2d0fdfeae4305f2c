"""Cross-entropy with the two terms that compare a whole batch of pairs, across all devices."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxcap import losses
from jaxcap.batches.batch import Batch
from jaxcap.decoding.common import previous_tokens
from jaxcap.devices import parallel
from jaxcap.models import Inputs
from jaxcap.models.change.contrastive import ContrastiveCaptioner
from jaxcap.training.caption_loss import CaptionLoss, counted_tokens
from jaxcap.training.objective import Tally


@dataclasses.dataclass(frozen=True)
class ContrastiveLoss(CaptionLoss):
    """The loss of a `ContrastiveCaptioner`."""

    model: ContrastiveCaptioner

    def terms(self, params: Any, batch: Batch, keys: jax.Array) -> dict[str, Tally]:
        outputs = self._outputs(params, batch, batch.captions, keys)
        per_example = {}
        if self.config.contrast:
            first, second = outputs["contrast"]
            per_example["contrast"] = losses.contrast_loss(
                self.model.similarity(first, jax.tree.map(parallel.gather_batch, second)),
                self.model.similarity(second, jax.tree.map(parallel.gather_batch, first)),
                parallel.places_in_batch(len(keys)),
            )
        if self.config.decorrelation:
            before, after = jnp.unstack(outputs["decorrelation"], axis=1)
            # The batch's one value, as each example's.
            per_example["decorrelation"] = losses.decorrelation_loss(
                before, after, parallel.sum_over_devices
            )
        terms = {name: Tally.of(values, batch.is_target) for name, values in per_example.items()}

        smoothing = self.config.label_smoothing
        per_token = losses.cross_entropy(outputs["logits"], batch.captions, smoothing)
        counted = counted_tokens(batch, batch.captions)
        return terms | {self.main_term: Tally.of(per_token, counted)}

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        auxiliary = {name: getattr(self.config, name) for name in self.config.auxiliary}
        return {self.main_term: 1.0, **auxiliary}

    def _forward(self, model: Any, batch: Batch, tokens: jax.Array) -> dict[str, Any]:
        values = self.statistics.standardise(batch.features.values).astype(self.precision)
        encoding = model.encode(Inputs(values, batch.features.mask, self.group_size), train=True)
        decoded = model.decode(encoding, previous_tokens(tokens), train=True)
        outputs = {"logits": decoded.logits}
        if self.config.contrast:
            outputs["contrast"] = model.sides(encoding, decoded, tokens)
        if self.config.decorrelation:
            outputs["decorrelation"] = model.loss_inputs("decorrelation", encoding, tokens)
        return outputs
