"""GdisCap's auxiliary losses. Shapes: S photos in a group, T tokens, V words."""

import jax
import jax.numpy as jnp

from jaxcap.text.vocabulary import FIRST_WORD


def distinctive_words(word_sets: jax.Array) -> jax.Array:
    """Eq. 10: the words of a photo's captions that no other photo in its group has.

    Takes and returns booleans `[..., S, V]`. Special and unknown tokens never count.
    """
    is_unique = word_sets.sum(-2, keepdims=True) == 1
    return word_sets & is_unique & (jnp.arange(word_sets.shape[-1]) >= FIRST_WORD)


def distinctive_word_loss(logits: jax.Array, words: jax.Array) -> jax.Array:
    """Eq. 11 before its sum over time: −Σ_{w ∈ w_d} log P_t(w).

    Args:
      logits: `[..., T, V]`.
      words: w_d as booleans, `[..., V]`. An empty set gives zero.

    Returns:
      The loss at each position, `[..., T]`.
    """
    words = words.astype(logits.dtype)
    normaliser = words.sum(-1, keepdims=True) * jax.nn.logsumexp(logits, axis=-1)
    return normaliser - jnp.einsum("...tv,...v->...t", logits, words)


def memory_classification_loss(logits: jax.Array, words: jax.Array) -> jax.Array:
    """Eq. 13: −Σ_{w ∈ w_d} log P_M(w), from `logits` and `words`, both `[..., V]`, to `[...]`."""
    return distinctive_word_loss(logits[..., None, :], words)[..., 0]


def adaptive_weight(main: jax.Array, auxiliary: jax.Array, share: float = 0.25) -> jax.Array:
    """Eq. 14's α: the constant for which α·auxiliary = share·|main|, or zero if there is none."""
    weight = jnp.where(auxiliary > 0, share * jnp.abs(main) / auxiliary, 0)
    return jax.lax.stop_gradient(weight)
