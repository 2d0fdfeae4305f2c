"""Word contrast: steering any search to the words that fit a photo better than its neighbours.

Shapes: B photos, S in each one's group with itself first, K captions, V words.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxcap.decoding.common import Step

_FULL_STRENGTH = 4.0
# A word must be likely somewhere to count: the ratio of two tiny rates is noise.
_RATE_FLOOR = 0.04


def word_bonus(rates: jax.Array, usual: jax.Array, distinctiveness: float) -> jax.Array:
    """What each word's logit gains, `[B, V]`, from the groups' word rates `[B, S, V]`.

    The average photo, with the rates `usual [V]`, is one more neighbour, so a lone photo has one.
    """
    others = (rates[:, 1:].sum(1) + usual) / rates.shape[1]
    odds = (rates[:, 0] + _RATE_FLOOR) / (others + _RATE_FLOOR)
    return _FULL_STRENGTH * distinctiveness * jnp.log(odds)


def with_bonus(step: Step, cache: Any, bonus: jax.Array) -> tuple[Step, Any]:
    """A step and its cache that add `bonus [B, V]`. A word gains only once, or it would repeat."""

    def steered(both: Any, latest: jax.Array, position: jax.Array) -> tuple[jax.Array, Any]:
        cache, is_used = both
        is_used |= latest[..., None] == jnp.arange(bonus.shape[-1])
        logits, cache = step(cache, latest, position)
        gain = jnp.where(is_used, jnp.minimum(bonus, 0)[:, None], bonus[:, None])
        return logits + gain, (cache, is_used)

    captions = jax.tree.leaves(cache)[0].shape[:2]
    return steered, (cache, jnp.zeros((*captions, bonus.shape[-1]), bool))
