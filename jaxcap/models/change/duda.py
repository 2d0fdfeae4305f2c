"""DUDA's dual attention, which subtracts two grids position by position.

Park et al., "Robust Change Captioning", ICCV 2019. Its dynamic speaker is `Speaker`.

Shapes: B pairs, H×W positions, C feature channels. An axis of 2 holds the before and the after
image, which share all weights.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.models.change.encoder import Change, ChangeEncoder
from jaxcap.models.change.matching import drop_channels
from jaxcap.ranges import Count, Fraction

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
        grids = _with_coordinates(drop_channels(features, self.feature_dropout, train=train))

        # One linear map of [X_i; X_diff], in two halves so that the images share the second.
        own = nn.Dense(self.gate_channels, name="own")(grids)
        difference = nn.Dense(self.gate_channels, use_bias=False, name="difference")
        hidden = own + difference(grids[:, 1:] - grids[:, :1])
        groups = math.gcd(_NORM_GROUPS, self.gate_channels)
        hidden = nn.GroupNorm(groups, epsilon=1e-5, reduction_axes=(2, 3, 4), name="norm")(hidden)
        hidden = nn.relu(nn.Dropout(self.dropout)(hidden, not train))
        gate = nn.Dense(1, bias_init=nn.initializers.constant(_START_GATE_LOGIT), name="gate")
        gates = nn.sigmoid(gate(hidden)[..., 0])

        l_bef, l_aft = jnp.einsum("bihw,bihwc->ibc", gates, grids)
        return Change(jnp.stack([l_bef, l_aft - l_bef, l_aft], axis=1), l_bef, l_aft, gates)


def _with_coordinates(grids: jax.Array) -> jax.Array:
    """Appends the column and the row, each from −1 to just below 1, as two channels."""
    y, x = (2 * np.arange(size) / size - 1 for size in grids.shape[2:4])
    coordinates = jnp.asarray(np.stack(np.meshgrid(x, y), axis=-1), grids.dtype)
    return jnp.concatenate([grids, jnp.broadcast_to(coordinates, (*grids.shape[:-1], 2))], axis=-1)
