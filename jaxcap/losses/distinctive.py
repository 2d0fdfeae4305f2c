"""GdisCap's auxiliary losses, and that of the VSE++ through which it finds similar photos.

Shapes: B photos or captions, S photos in a group, J candidates, T tokens, V words, D width.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.text.tokenizing import SpecialIds
from jaxcap.text.vocabulary import WORD_IDS


def distinctive_words(word_sets: jax.Array, special: SpecialIds = WORD_IDS) -> jax.Array:
    """Eq. 10: the words of a photo's captions that no other photo in its group has.

    Takes and returns booleans `[..., S, V]`. Special and unknown tokens never count.
    """
    is_unique = word_sets.sum(-2, keepdims=True) == 1
    return word_sets & is_unique & ~np.isin(np.arange(word_sets.shape[-1]), special.all)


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


def hardest_negative_loss(
    queries: jax.Array,
    matches: jax.Array,
    candidates: jax.Array,
    is_negative: jax.Array,
    margin: float = 0.2,
) -> jax.Array:
    """max_j [margin + q·c_j − q·m]₊ over the negatives: one direction of VSE++'s loss.

    Args:
      queries: Unit vectors of photos or of captions, `[B, D]`.
      matches: Each one's true partner, `[B, D]`.
      candidates: The partners of the whole batch, `[J, D]`.
      is_negative: `[B, J]`, False for a candidate that belongs to the query's own photo.

    Returns:
      The loss of each query, `[B]`.
    """
    violations = margin + queries @ candidates.T - (queries * matches).sum(-1, keepdims=True)
    return jnp.max(violations, axis=-1, initial=0, where=is_negative)
