"""The auxiliary losses of VACC and of DIRL+CCR. Shapes: B pairs, H×W = N positions, D width."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

_OFF_DIAGONAL_WEIGHT = 0.003


def cycle_loss(
    predicted: jax.Array, candidates: jax.Array, matches: jax.Array | None = None
) -> jax.Array:
    """VACC's Eq. 23: −log softmax_j(x̃_aft,i · x_aft,j) at the true j.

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
    """VACC's Eq. 24: Σ|α_bef| + Σ|α_aft| of each pair, from `[B, 2, H, W]` to `[B]`."""
    return jnp.abs(gates).sum((1, 2, 3))


def decorrelation_loss(
    before: jax.Array, after: jax.Array, overall: Callable[[Any], Any] = lambda sums: sums
) -> jax.Array:
    """Σ_i (C_ii − 1)² + 0.003·Σ_{i≠j} C_ij², for the correlations C of the two images' channels.

    Args:
      before: `[B, N, D]`. Each channel is standardised over the batch and the positions.
      after: `[B, N, D]`.
      overall: Adds up a tree of sums over the parts of a batch that is split among devices.

    Returns:
      One value for the whole batch.
    """
    x = jnp.stack([before, after]).reshape(2, -1, before.shape[-1])
    count, total = overall((jnp.float32(x.shape[1]), x.sum(1, keepdims=True)))
    x -= total / count
    squares, products = overall((jnp.square(x).sum(1), x[0].T @ x[1]))
    scales = jax.lax.rsqrt(squares / (count - 1) + 1e-12)
    correlations = products / count * jnp.outer(*scales)
    identity = jnp.eye(len(correlations))
    weights = jnp.where(identity, 1, _OFF_DIAGONAL_WEIGHT)
    return (weights * jnp.square(correlations - identity)).sum()


def contrast_loss(forward: jax.Array, backward: jax.Array, matches: jax.Array) -> jax.Array:
    """−log softmax_j((s(a_i, b_j) + s(b_i, a_j)) / 2) at the true j: InfoNCE, symmetrised.

    Args:
      forward: s(a_i, b_j) for these B examples and the J of the whole batch, `[B, J]`.
      backward: s(b_i, a_j), `[B, J]`.
      matches: Each example's own column, `[B]`.

    Returns:
      The loss of each example, `[B]`.
    """
    return optax.softmax_cross_entropy_with_integer_labels((forward + backward) / 2, matches)
