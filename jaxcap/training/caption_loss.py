"""Teacher-forced training of any captioner: VACC's Eq. 25, and stage one of GdisCap's Eq. 14.

Shapes: B examples on this device, K captions of each, T tokens, V words.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxcap import losses
from jaxcap.config import LossConfig
from jaxcap.data.batch import Batch
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models import Captioner, Inputs
from jaxcap.text.vocabulary import PAD, START
from jaxcap.training import parallel
from jaxcap.training.objective import Tally

_FIXED_WEIGHTS = ("cycle", "sparsity")
_ADAPTIVE_WEIGHTS = ("distinctive_words", "memory_classification")


@dataclasses.dataclass(frozen=True)
class CaptionLoss:
    """Cross-entropy, and each auxiliary term whose weight in `config` is above zero."""

    model: Captioner
    config: LossConfig
    statistics: FeatureStatistics
    group_size: int = 1

    def init(self, key: jax.Array, batch: Batch) -> Any:
        """Parameters for just the modules that the chosen terms use."""
        group = jax.tree.map(lambda x: x[: self.group_size], batch)
        return self.model.init(key, group, method=self._forward)["params"]

    def terms(self, params: Any, batch: Batch, keys: jax.Array) -> dict[str, Tally]:
        outputs = self._forward_by_group(params, batch, keys)
        is_token = (batch.captions != PAD) & batch.is_target[:, None, None]
        words = _joined(losses.distinctive_words(self._grouped(batch.word_sets)))

        per_token = {
            "cross_entropy": losses.cross_entropy(
                outputs["logits"], batch.captions, self.config.label_smoothing
            )
        }
        if self.config.distinctive_words:
            per_token["distinctive_words"] = losses.distinctive_word_loss(
                outputs["logits"], words[:, None]
            )

        per_example = {}
        if self.config.cycle:
            predicted, after = outputs["cycle"]
            candidates, matches = parallel.gather_batch(after), parallel.places_in_batch(len(after))
            per_example["cycle"] = losses.cycle_loss(predicted, candidates, matches)
        if self.config.sparsity:
            per_example["sparsity"] = losses.sparsity_loss(outputs["sparsity"])
        if self.config.memory_classification:
            per_example["memory_classification"] = losses.memory_classification_loss(
                outputs["memory_classification"], words
            )
        if "attention_spread" in outputs:
            per_example["attention_spread"] = outputs["attention_spread"]

        terms = {name: Tally.of(values, is_token) for name, values in per_token.items()}
        return terms | {name: Tally.of(v, batch.is_target) for name, v in per_example.items()}

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        weights: dict[str, jax.Array | float] = {"cross_entropy": 1.0}
        for name in means:
            if name in _FIXED_WEIGHTS:
                weights[name] = getattr(self.config, name)
            elif name in _ADAPTIVE_WEIGHTS:
                share = getattr(self.config, name)
                weights[name] = losses.adaptive_weight(means["cross_entropy"], means[name], share)
        return weights

    def constrain(self, params: Any) -> Any:
        return self.model.constrain(params)

    def _forward_by_group(self, params: Any, batch: Batch, keys: jax.Array) -> dict[str, Any]:
        """Gives each group its own dropout key, so that its device does not matter."""

        def forward(group: Batch, keys: jax.Array) -> Any:
            rngs = {"dropout": keys[0]}
            return self.model.apply({"params": params}, group, method=self._forward, rngs=rngs)

        return _joined(jax.vmap(forward)(*self._grouped((batch, keys))))

    def _forward(self, model: Captioner, group: Batch) -> dict[str, Any]:
        features = self.statistics.standardise(group.features)
        inputs = Inputs(features, jnp.ones(features.shape[:-1], bool), self.group_size)
        encoding = model.encode(inputs, train=True)
        previous = jnp.roll(group.captions, 1, axis=-1).at[..., 0].set(START)
        outputs = {"logits": model.decode(encoding, previous, train=True).logits}
        for name in self.config.auxiliary:
            outputs[name] = model.loss_inputs(name, encoding, group.captions)
        if "distinctive" in encoding.attention:
            # Logged because a flat attention trains well and distinguishes nothing.
            outputs["attention_spread"] = jnp.ptp(encoding.attention["distinctive"], axis=-1)
        return outputs

    def _grouped(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x.reshape(-1, self.group_size, *x.shape[1:]), tree)


def _joined(tree: Any) -> Any:
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
