"""The self-critical stage (Rennie et al., 2017). Shapes: K candidates of T tokens, V words."""

import jax
import jax.numpy as jnp

from jaxcap.losses.tokens import cross_entropy
from jaxcap.text.vocabulary import PAD


def self_critical_loss(logits: jax.Array, tokens: jax.Array, advantages: jax.Array) -> jax.Array:
    """−advantage · log p(caption), whose gradient estimates that of GdisCap's Eq. 9.

    Args:
      logits: `[..., T, V]`.
      tokens: The candidates with their end tokens, padded, `[..., T]`.
      advantages: Each one's reward minus the baseline, `[...]`.

    Returns:
      The loss of each candidate, `[...]`.
    """
    return advantages * jnp.where(tokens != PAD, cross_entropy(logits, tokens), 0).sum(-1)
