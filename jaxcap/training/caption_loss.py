"""Teacher-forced training of any captioner: VACC's Eq. 25, and stage one of GdisCap's Eq. 14.

Shapes: B examples on this device, K captions of each, T tokens, V words.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxcap import losses
from jaxcap.batches.batch import Batch
from jaxcap.config import LossConfig
from jaxcap.decoding.common import previous_tokens
from jaxcap.devices import parallel
from jaxcap.devices.precision import for_computing
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.models import Captioner, Inputs
from jaxcap.text.vocabulary import PAD
from jaxcap.training.dropout import apply_with_keys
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
    precision: str = "float32"

    main_term: ClassVar[str] = "cross_entropy"
    yardstick: ClassVar[str] = "cross_entropy"  # What Eq. 14 takes a quarter of.
    uses_dropout: ClassVar[bool] = True

    def init(self, key: jax.Array, batch: Batch) -> Any:
        """Parameters for just the modules that the chosen terms use."""
        group = jax.tree.map(lambda x: x[: self.group_size], batch)
        in_float32 = dataclasses.replace(self, precision="float32")  # As fresh parameters are.
        return self.model.init(key, group, group.captions, method=in_float32._forward)["params"]

    def terms(self, params: Any, batch: Batch, keys: jax.Array) -> dict[str, Tally]:
        logits, terms = self.read(params, batch, batch.captions, keys)
        per_token = losses.cross_entropy(logits, batch.captions, self.config.label_smoothing)
        if batch.caption_weights is not None:
            per_token *= batch.caption_weights[..., None]
        return terms | {"cross_entropy": Tally.of(per_token, counted_tokens(batch, batch.captions))}

    def read(
        self, params: Any, batch: Batch, tokens: jax.Array, keys: jax.Array
    ) -> tuple[jax.Array, dict[str, Tally]]:
        """The logits of `tokens [B, K, T]`, and the auxiliary terms."""
        outputs = self._outputs(params, batch, tokens, keys)
        words = _joined(losses.distinctive_words(self._grouped(batch.word_sets)))
        terms = {}
        if self.config.distinctive_words:
            per_token = losses.distinctive_word_loss(outputs["logits"], words[:, None])
            terms["distinctive_words"] = Tally.of(per_token, counted_tokens(batch, tokens))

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

        terms |= {name: Tally.of(v, batch.is_target) for name, v in per_example.items()}
        return outputs["logits"], terms

    def weights(self, means: Mapping[str, jax.Array]) -> dict[str, jax.Array | float]:
        weights: dict[str, jax.Array | float] = {self.main_term: 1.0}
        for name in means:
            if name in _FIXED_WEIGHTS:
                weights[name] = getattr(self.config, name)
            elif name in _ADAPTIVE_WEIGHTS:
                share = getattr(self.config, name)
                weights[name] = losses.adaptive_weight(means[self.yardstick], means[name], share)
        return weights

    def constrain(self, params: Any) -> Any:
        return self.model.constrain(params)

    def _outputs(
        self, params: Any, batch: Batch, tokens: jax.Array, keys: jax.Array
    ) -> dict[str, Any]:
        """`_forward` in the chosen precision, with each example's dropout. Returns float32."""
        params = for_computing(params, self.precision)
        outputs = apply_with_keys(self.model, params, keys, batch, tokens, method=self._forward)
        return jax.tree.map(lambda x: x.astype(jnp.float32), outputs)

    def _forward(self, model: Captioner, batch: Batch, tokens: jax.Array) -> dict[str, Any]:
        values = self.statistics.standardise(batch.features.values).astype(self.precision)
        train = self.uses_dropout
        encoding = model.encode(Inputs(values, batch.features.mask, self.group_size), train=train)
        previous = previous_tokens(tokens)
        outputs = {"logits": model.decode(encoding, previous, train=train).logits}
        for name in self.config.auxiliary:
            outputs[name] = model.loss_inputs(name, encoding, batch.captions)
        if "distinctive" in encoding.attention:
            # Logged because a flat attention trains well and distinguishes nothing.
            outputs["attention_spread"] = _spread(
                encoding.attention["distinctive"], batch.features.mask
            )
        return outputs

    def _grouped(self, tree: Any) -> Any:
        return jax.tree.map(lambda x: x.reshape(-1, self.group_size, *x.shape[1:]), tree)


def counted_tokens(batch: Batch, tokens: jax.Array) -> jax.Array:
    return (tokens != PAD) & batch.is_target[:, None, None]


def _spread(attention: jax.Array, mask: jax.Array) -> jax.Array:
    """The range of each example's weights, without those of padding."""
    weights = attention.reshape(len(attention), -1)
    # A user's model may attend over other things than the image's positions.
    is_real = mask.reshape(weights.shape) if mask.size == weights.size else None
    return weights.max(-1, initial=-jnp.inf, where=is_real) - weights.min(
        -1, initial=jnp.inf, where=is_real
    )


def _joined(tree: Any) -> Any:
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
