"""VSE++'s loss. Shapes: B matching pairs of a photo and a caption, J candidates, D width."""

import jax
import jax.numpy as jnp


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
