"""Small functions that several models share."""

import flax.linen as nn
import jax
import jax.numpy as jnp


def masked_softmax(logits: jax.Array, mask: jax.Array) -> jax.Array:
    """A softmax over the last axis that is zero where `mask` is False, even if it all is."""
    return nn.softmax(jnp.where(mask, logits, -1e9)) * mask


def unit_length(vectors: jax.Array) -> jax.Array:
    """Scales vectors to length one, with a finite gradient at zero."""
    return vectors * jax.lax.rsqrt(jnp.square(vectors).sum(-1, keepdims=True) + 1e-12)
