"""Gathering a grid's cells into a few slots, about one for each object.

Shapes: B pairs, H×W = N cells of which M are kept, C feature channels, S slots, D width. An axis
of 2 holds the before and the after image. Positions are in frame widths from the centre. Vectors
have the features' type, and all else is float32.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.models.change.matching import drop_channels
from jaxcap.models.layers import Dense, linear, unit_length

_GROUPING_WIDTH = 32
_START_SALIENCE_GAIN = 1.5
_SALIENCE_THRESHOLD = 1.5
_START_LIKENESS_GAIN = 2.0
_START_NEARNESS_GAIN = 60.0  # Cells a tenth of the frame apart have an affinity of about a half.
_BACKGROUND_MASS = 0.3  # Keeps a lone cell of the background from counting as a whole object.


class Slots(NamedTuple):
    vectors: jax.Array  # [B, 2, S, D]
    positions: jax.Array  # [B, 2, S, 2]
    log_mass: jax.Array  # [B, 2, S]. The masses of one object's slots add up to nearly one.
    overlap: jax.Array  # [B, 2, S, S], from 0 to 1: whether two slots show the same object.
    cells: jax.Array  # [B, 2, M]: which cells were kept...
    shares: jax.Array  # [B, 2, S, M]: ...and each one's share of each slot.


class SlotFinder(nn.Module):
    """Keeps the most salient cells, and pools them around the peaks of their salience."""

    width: int
    cells: int
    slots: int
    feature_dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> Slots:
        """Takes `[B, 2, H, W, C]`. A small grid has fewer cells and slots than were asked for."""
        grid = cell_positions(*features.shape[2:4])
        features = jax.lax.collapse(features, 2, 4)
        features -= features.mean(2, keepdims=True)
        salience, cells = jax.lax.top_k(self._salience(features), min(self.cells, len(grid)))
        kept = jnp.take_along_axis(features, cells[..., None], axis=2, mode="promise_in_bounds")
        kept = drop_channels(kept[:, :, None], self.feature_dropout, train=train)[:, :, 0]
        hidden = nn.relu(Dense(2 * self.width, name="hidden")(kept))
        vectors = nn.LayerNorm(name="norm")(Dense(self.width, name="embedding")(hidden))
        correction = Dense(1, kernel_init=nn.initializers.zeros, name="correction")(vectors)
        log_weights = nn.log_sigmoid(salience + 0.3 * correction[..., 0] - _SALIENCE_THRESHOLD)

        positions = grid[cells]
        looks = unit_length(Dense(_GROUPING_WIDTH, name="grouping")(vectors))
        affinity = gain(self, "likeness", _START_LIKENESS_GAIN) * jnp.float32(looks @ looks.mT - 1)
        affinity -= gain(self, "nearness", _START_NEARNESS_GAIN) * distances(positions, positions)
        seeds = find_peaks(log_weights, affinity, min(self.slots, cells.shape[-1]))
        choice = nn.one_hot(seeds, cells.shape[-1])

        affinity = choice @ affinity
        pull = affinity + log_weights[..., None, :]
        log_size = nn.logsumexp(pull, axis=-1)
        shares = jnp.exp(pull - log_size[..., None])
        overlap = jnp.exp(affinity) @ choice.mT
        log_weights = jnp.take_along_axis(log_weights, seeds, axis=2)
        crowd = jnp.einsum("bist,bit->bis", overlap, jnp.exp(log_weights))
        log_mass = log_weights - jnp.log(crowd + _BACKGROUND_MASS)

        positions = shares @ positions
        usual_size = (nn.softmax(log_mass) * log_size).sum(-1, keepdims=True)
        sizes = jnp.stack([log_size, log_size - usual_size, 3 * positions[..., 1]], axis=-1)
        vectors = shares.astype(vectors.dtype) @ vectors
        vectors += 0.3 * Dense(self.width, name="size")(sizes.astype(vectors.dtype))
        return Slots(vectors, positions, log_mass, overlap, cells, shares)

    def _salience(self, centred: jax.Array) -> jax.Array:
        """`[B, 2, N]`. It starts as how much a cell differs from its image's mean."""
        channels = centred.shape[-1]
        energy = jnp.log(jnp.square(centred).mean(-1, dtype=jnp.float32) + 1e-6)
        probe = self.param("probe", nn.initializers.zeros, (channels,))
        learned = linear(centred, probe[:, None])[..., 0] * channels**-0.5
        return gain(self, "energy", _START_SALIENCE_GAIN) * nn.standardize(energy) + learned


def find_peaks(log_weights: jax.Array, affinity: jax.Array, count: int) -> jax.Array:
    """The `count` cells of most weight, each discounted by its affinity to a weightier one."""
    is_weightier = log_weights[..., None, :] > log_weights[..., None]
    covered = jnp.exp(jnp.where(is_weightier, affinity, -jnp.inf).max(-1))
    return jax.lax.top_k(jax.lax.stop_gradient(jnp.exp(log_weights) * (1 - covered)), count)[1]


def cell_positions(rows: int, columns: int) -> jax.Array:
    """How far right of and below the centre each cell lies, `[N, 2]`."""
    y, x = np.indices((rows, columns)).reshape(2, -1)
    return jnp.float32(np.stack([x - (columns - 1) / 2, y - (rows - 1) / 2], axis=-1) / columns)


def distances(a: jax.Array, b: jax.Array) -> jax.Array:
    """The squared distances `[..., I, J]` between the points `[..., I, 2]` and `[..., J, 2]`."""
    across, down = (a[..., :, None, axis] - b[..., None, :, axis] for axis in (0, 1))
    return across**2 + down**2


def gain(module: nn.Module, name: str, start: float) -> jax.Array:
    """A learned positive factor, whose steps are in proportion to its size."""
    return start * jnp.exp(module.param(name, nn.initializers.zeros, ()))
