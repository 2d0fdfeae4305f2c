"""Loss terms: what one is, and the papers' own, each of which `loss.NAME` weighs.

Shapes: B examples on this device, K captions of each, T tokens, V words.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcap.devices import parallel
from jaxcap.losses import change, distinctive
from jaxcap.text.tokenizing import SpecialIds


class Outputs(NamedTuple):
    """What a captioner made of a batch."""

    model: Any  # The `Captioner`.
    encoding: Any  # Its `Encoding` of the examples.
    decoded: Any  # Its `Decoded` of `tokens`.
    tokens: jax.Array  # [B, K, T]: the references, or the candidates of self-critical training.
    group_size: int
    special: SpecialIds
    fed: Any = None  # What the term's `feed` gave, or else the model's `loss_inputs` for it.

    @property
    def logits(self) -> jax.Array:
        """`[B, K, T, V]`, of each of `tokens`."""
        return self.decoded.logits


@dataclasses.dataclass(frozen=True)
class Term:
    """A function of `Outputs` in float32 and the `Batch`, whose mean is added to the loss.

    It returns a value for each example `[B]`, caption `[B, K]` or token `[B, K, T]`, or a single
    one. The mean leaves out padding, and photos that are present only as neighbours.

    Attributes:
      adaptive: Whether `loss.NAME` is a share of the cross-entropy or the reward, as in GdisCap's
        Eq. 14, and not a fixed weight.
      feed: A function of the same arguments that runs inside the model, where it may call the
        methods of `outputs.model`. It cannot see other devices' examples, as `function` can.
      needs_model: Whether it suits only a model that lists it in `auxiliary_losses`.
      needs_groups: Whether it compares the photos of a group.
    """

    function: Callable[[Outputs, Any], jax.Array]
    adaptive: bool = False
    feed: Callable[[Outputs, Any], Any] | None = None
    needs_model: bool = False
    needs_groups: bool = False


def term(**attributes: Any) -> Callable[[Callable[[Outputs, Any], jax.Array]], Term]:
    """A decorator that makes a function a `Term` with these attributes."""
    return functools.partial(Term, **attributes)


@term(needs_model=True)
def cycle(outputs: Outputs, batch: Any) -> jax.Array:
    predicted, after = outputs.fed
    candidates, matches = parallel.gather_batch(after), parallel.places_in_batch(len(after))
    return change.cycle_loss(predicted, candidates, matches)


@term(needs_model=True)
def sparsity(outputs: Outputs, batch: Any) -> jax.Array:
    return change.sparsity_loss(outputs.fed)


@term(adaptive=True, needs_model=True, needs_groups=True)
def distinctive_words(outputs: Outputs, batch: Any) -> jax.Array:
    return distinctive.distinctive_word_loss(outputs.logits, _own_words(outputs, batch)[:, None])


@term(adaptive=True, needs_model=True, needs_groups=True)
def memory_classification(outputs: Outputs, batch: Any) -> jax.Array:
    return distinctive.memory_classification_loss(outputs.fed, _own_words(outputs, batch))


@term(needs_model=True)
def decorrelation(outputs: Outputs, batch: Any) -> jax.Array:
    before, after = jnp.unstack(outputs.fed, axis=1)
    return change.decorrelation_loss(before, after, parallel.sum_over_devices)


def _sides(outputs: Outputs, batch: Any) -> Any:
    return outputs.model.sides(outputs.encoding, outputs.decoded, outputs.tokens)


@term(feed=_sides, needs_model=True)
def contrast(outputs: Outputs, batch: Any) -> jax.Array:
    first, second = outputs.fed
    return change.contrast_loss(
        outputs.model.similarity(first, jax.tree.map(parallel.gather_batch, second)),
        outputs.model.similarity(second, jax.tree.map(parallel.gather_batch, first)),
        parallel.places_in_batch(len(outputs.tokens)),
    )


def _own_words(outputs: Outputs, batch: Any) -> jax.Array:
    """`[B, V]`: the words that set each photo apart within its group."""
    groups = batch.word_sets.reshape(-1, outputs.group_size, batch.word_sets.shape[-1])
    return distinctive.distinctive_words(groups, outputs.special).reshape(batch.word_sets.shape)
