"""DUDA's dual attention, which subtracts two grids position by position.

Park et al., "Robust Change Captioning", ICCV 2019. Its dynamic speaker is `Speaker`. We leave out
its authors' entropy term and classifier of the change type, which change no caption by default.

Shapes: B pairs, H×W positions, C feature channels. An axis of 2 holds the before and the after
image, which share all weights.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.change.captioner import Change, ChangeEncoder
from jaxcap.models.change.matching import drop_channels, pool
from jaxcap.models.layers import Dense, linear

_NORM_GROUPS = 32
# Half-open gates would sum to vectors that saturate the speaker and swell the cycle loss.
_START_GATE_LOGIT = -4.0


class DUDAEncoder(ChangeEncoder):
    """Reduces two feature grids to l_bef, l_diff and l_aft, each of C + 2 channels.

    Attributes:
      gate_channels: The hidden channels of the attention.
      dropout: The rate in the attention, and in a config also the speaker's.
      feature_dropout: The dropout rate on the backbone's features.
      embedding_relu: The speaker's switch, repeated so that a config has DUDA's default.
    """

    gate_channels: Count = 128
    dropout: Fraction = 0.5
    feature_dropout: Fraction = 0.0
    embedding_relu: bool = True

    @nn.compact
    def __call__(self, before: jax.Array, after: jax.Array, *, train: bool = False) -> Change:
        features = jnp.stack([before, after], axis=1)
        grids = drop_channels(features, self.feature_dropout, train=train)
        coordinates = grid_coordinates(*grids.shape[2:4]).astype(grids.dtype)

        hidden = self.compare(grids, coordinates)
        groups = math.gcd(_NORM_GROUPS, self.gate_channels)
        hidden = nn.GroupNorm(groups, epsilon=1e-5, reduction_axes=(2, 3, 4), name="norm")(hidden)
        hidden = nn.relu(nn.Dropout(self.dropout)(hidden, not train))
        gate = Dense(1, bias_init=nn.initializers.constant(_START_GATE_LOGIT), name="gate")
        gates = jnp.broadcast_to(nn.sigmoid(gate(hidden)[..., 0]), grids.shape[:-1])

        where = jnp.tensordot(gates, coordinates)
        l_bef, l_aft = jnp.unstack(jnp.concatenate([pool(gates, grids), where], axis=-1), axis=1)
        return Change(jnp.stack([l_bef, l_aft - l_bef, l_aft], axis=1), l_bef, l_aft, gates)

    def compare(self, grids: jax.Array, coordinates: np.ndarray) -> jax.Array:
        """One linear map of [X_i; X_diff], in two halves so that the images share the second."""
        own = JointDense(self.gate_channels, name="own")(grids, coordinates)
        difference = JointDense(self.gate_channels, use_bias=False, name="difference")
        return own + difference(grids[:, 1:] - grids[:, :1], 0 * coordinates)


class JointDense(nn.Module):
    """`Dense` on the grids with their coordinates appended, without copying them to append."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, grids: jax.Array, coordinates: np.ndarray) -> jax.Array:
        shape = (grids.shape[-1] + 2, self.features)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape)
        bias = self.param("bias", nn.initializers.zeros, shape[1:]) if self.use_bias else 0
        return linear(grids, kernel[:-2]) + (coordinates @ kernel[-2:] + bias)


def grid_coordinates(rows: int, columns: int) -> np.ndarray:
    """`[H, W, 2]`: the column and the row, each from −1 to just below 1."""
    y, x = (2 * np.arange(size) / size - 1 for size in (rows, columns))
    return np.stack(np.meshgrid(x, y), axis=-1)
