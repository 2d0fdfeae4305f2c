"""Embedding two grids and matching their positions, as both VACC and M-VAM begin.

Shapes: B pairs, H×W = N positions, C feature channels, D model width. An axis of 2 holds the
before and the after image. Layers made here belong to the compact module that calls.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.models.layers import Dense, softmax, unit_length

START_SHARPNESS = 15.0  # k, with which a softmax of cosines neither saturates nor blurs.


class Matching(NamedTuple):
    similarity: jax.Array  # [B, 2, N, N]: of each position to each of the other image's.
    weights: jax.Array  # [B, 2, N, N]: its softmax.
    aligned: jax.Array  # [B, 2, H, W, D]: the other image, laid out on each image's own grid.


def drop_channels(features: jax.Array, rate: float, *, train: bool) -> jax.Array:
    """Dropout on `[B, 2, H, W, C]`."""
    # Whole channels drop, and in both images alike: anything else would look like a change.
    return nn.Dropout(rate, broadcast_dims=(1, 2, 3))(features, not train)


def embed_grids(features: jax.Array, width: int) -> jax.Array:
    """Maps `[B, 2, H, W, C]` to `[B, 2, H, W, D]`. The ReLU lets Eq. 5 start as the identity."""
    projected = Dense(width, name="projection")(features)
    return nn.relu(nn.LayerNorm(name="projection_norm")(projected))


def match_positions(grids: jax.Array, k: jax.Array) -> Matching:
    """VACC's Eq. 1 to 3 on `grids [B, 2, H, W, D]`, with the cosine of centred vectors."""
    flat = grids.reshape(len(grids), 2, -1, grids.shape[-1])
    directions = unit_length(flat - flat.mean(-1, keepdims=True))
    forward = k * jnp.einsum("bnd,bmd->bnm", directions[:, 0], directions[:, 1])  # Eq. 1
    similarity = jnp.stack([forward, forward.mT], axis=1)
    weights = softmax(similarity).astype(grids.dtype)  # Eq. 3, in k's float32.
    aligned = jnp.einsum("binm,bimd->bind", weights, flat[:, ::-1])  # Eq. 2
    return Matching(similarity, weights, aligned.reshape(grids.shape))


def pool(gates: jax.Array, grids: jax.Array) -> jax.Array:
    """The sums `[B, 2, D]` of `grids [B, 2, H, W, D]`, weighted by `gates [B, 2, H, W]`."""
    # Unlike the einsum, this order of operands never transposes the grids.
    weights, vectors = jax.lax.collapse(gates, 2, 4), jax.lax.collapse(grids, 2, 4)
    return jax.lax.batch_matmul(weights[:, :, None], vectors)[:, :, 0]


def means_in_cells(maps: jax.Array, rows: int, columns: int) -> jax.Array:
    """Maps `[B, h, w, C]` to `[B, rows, columns, C]`. A pixel counts by its area in a cell."""

    def shares(cells: int, pixels: int) -> np.ndarray:
        parts = np.arange(cells * pixels)  # Of a side, each within one cell and one pixel.
        counts = np.zeros((cells, pixels))
        np.add.at(counts, (parts // pixels, parts // cells), 1)
        return (counts / pixels).astype(maps.dtype)

    down, across = shares(rows, maps.shape[1]), shares(columns, maps.shape[2])
    return jnp.einsum("yh,bhwc,xw->byxc", down, maps, across)


def after_minus_before(grids: jax.Array, counterparts: jax.Array) -> jax.Array:
    """The difference on each image's own grid, given what stands for the other image there."""
    return jnp.stack([counterparts[:, 0] - grids[:, 0], grids[:, 1] - counterparts[:, 1]], axis=1)
