"""VACC's auxiliary losses. Shapes: B pairs, D width, H×W positions."""

import jax
import jax.numpy as jnp
import optax


def cycle_loss(
    predicted: jax.Array, candidates: jax.Array, matches: jax.Array | None = None
) -> jax.Array:
    """Eq. 23: −log softmax_j(x̃_aft,i · x_aft,j) at the true j.

    Args:
      predicted: x̃_aft, `[B, D]`.
      candidates: x_aft of the whole batch, `[J, D]`. On several devices J exceeds B.
      matches: Each prediction's true row in `candidates`, `[B]`. By default, its own row.

    Returns:
      The loss of each pair, `[B]`.
    """
    matches = jnp.arange(len(predicted)) if matches is None else matches
    return optax.softmax_cross_entropy_with_integer_labels(predicted @ candidates.T, matches)


def sparsity_loss(gates: jax.Array) -> jax.Array:
    """Eq. 24: Σ|α_bef| + Σ|α_aft| of each pair, from `[B, 2, H, W]` to `[B]`."""
    return jnp.abs(gates).sum((1, 2, 3))
