"""Small functions that several models share."""

import flax.linen as nn
import jax
import jax.numpy as jnp


def softmax(logits: jax.Array) -> jax.Array:
    """Over the last axis, in float32 whatever the type that it takes and returns."""
    return nn.softmax(logits.astype(jnp.float32)).astype(logits.dtype)


def masked_softmax(logits: jax.Array, mask: jax.Array) -> jax.Array:
    """A softmax over the last axis that is zero where `mask` is False, even if it all is."""
    return softmax(jnp.where(mask, logits, -1e9)) * mask


def unit_length(vectors: jax.Array) -> jax.Array:
    """Scales vectors to length one, with a finite gradient at zero."""
    squares = jnp.square(vectors.astype(jnp.float32)).sum(-1, keepdims=True)
    return (vectors * jax.lax.rsqrt(squares + 1e-12)).astype(vectors.dtype)
