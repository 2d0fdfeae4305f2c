"""Reconstructions of DUDA's four baselines, which give one fixed vector to a plain LSTM.

Park et al., "Robust Change Captioning", ICCV 2019. Its code omits them, so the sizes are DUDA's.

Shapes: B pairs, H×W positions, C feature channels, D model width, K captions, T tokens.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.captioner import Captioner, Decoded, Encoding, Inputs
from jaxcap.models.change.convolutions import Conv
from jaxcap.models.change.duda import DUDAEncoder, JointDense, grid_coordinates
from jaxcap.models.change.matching import drop_channels, means_in_cells
from jaxcap.models.change.speaker import PlainLSTM
from jaxcap.models.layers import Dense

_PIXEL_SPREAD = 0.225  # ImageNet's, which brings pixels to the scale of standardised features.


class PlainCaptioner(Captioner):
    """A subclass encodes a pair as one vector `[B, ?]`."""

    width: Count = 512
    embedding_size: Count = 300
    dropout: Fraction = 0.5
    feature_dropout: Fraction = 0.0

    images_per_example: ClassVar[int] = 2

    def setup(self) -> None:
        self.speaker = PlainLSTM(
            self.vocabulary_size, self.width, self.embedding_size, self.dropout
        )
        self.drop = nn.Dropout(self.dropout)
        self.logits = Dense(self.vocabulary_size)

    def init_cache(self, encoding: Encoding, count: int, length: int) -> Any:
        zeros = jnp.zeros((len(encoding.memory), count, self.width), encoding.memory.dtype)
        return zeros, zeros

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        state = self.init_cache(encoding, *tokens.shape[1:]) if cache is None else cache
        state, outputs = self.speaker(encoding.memory[:, None], tokens, state, train=train)
        return Decoded(self.logits(self.drop(outputs, not train)), state, {})


class BlindCaptioner(PlainCaptioner):
    """It gets the same vector for every pair, and so shows what captions alone can score."""

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        return Encoding(jnp.ones((len(inputs.features), 1), inputs.features.dtype), {})


class RepDiffCaptioner(PlainCaptioner):
    """Capt-Rep-Diff: two convolutions of [X_bef; X_aft; X_aft − X_bef], each max-pooled."""

    gate_channels: Count = 128

    @nn.compact
    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        grids = drop_channels(inputs.features, self.feature_dropout, train=train)
        joined = jnp.concatenate([*jnp.unstack(grids, axis=1), self.difference(grids, inputs)], -1)
        coordinates = grid_coordinates(*grids.shape[2:4]).astype(grids.dtype)
        hidden = nn.relu(JointDense(self.gate_channels, name="first")(joined, coordinates))
        hidden = Conv(self.width, name="second")(_max_pool(hidden))
        # Maxima are large and alike in all pairs. Left so, they switch the speaker's ReLUs off.
        return Encoding(nn.LayerNorm(name="norm")(hidden.max((1, 2))), {})

    def difference(self, grids: jax.Array, inputs: Inputs) -> jax.Array:
        return grids[:, 1] - grids[:, 0]


class PixDiffCaptioner(RepDiffCaptioner):
    """Capt-Pix-Diff: the difference is that of the colours, averaged over each cell."""

    reads_pixels: ClassVar[bool] = True

    def difference(self, grids: jax.Array, inputs: Inputs) -> jax.Array:
        before, after = jnp.unstack(inputs.extras["pixels"].astype(grids.dtype), axis=1)
        return means_in_cells(after - before, *grids.shape[2:4]) / _PIXEL_SPREAD


class DualAttCaptioner(PlainCaptioner):
    """Capt-Dual-Att: DUDA's [l_bef; l_diff; l_aft], without its dynamic speaker."""

    gate_channels: Count = 128

    attention: ClassVar[type[DUDAEncoder]] = DUDAEncoder
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset({"sparsity"})

    @nn.compact
    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        options = self.gate_channels, self.dropout, self.feature_dropout
        encoder = self.attention(*options, name="encoder")
        change = encoder(inputs.features[:, 0], inputs.features[:, 1], train=train)
        gates = {"before": change.gates[:, 0], "after": change.gates[:, 1]}
        return Encoding(jax.lax.collapse(change.vectors, 1), gates)

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        return jnp.stack([encoding.attention["before"], encoding.attention["after"]], axis=1)


class _SingleAttention(DUDAEncoder):
    def compare(self, grids: jax.Array, coordinates: np.ndarray) -> jax.Array:
        before, after = grids[:, :1], grids[:, 1:]
        joined = jnp.concatenate([before, after, after - before], axis=-1)
        return JointDense(self.gate_channels, name="both")(joined, coordinates)


class AttCaptioner(DualAttCaptioner):
    """Capt-Att: one map, made from [X_bef; X_aft; X_aft − X_bef], pools both images."""

    attention: ClassVar[type[DUDAEncoder]] = _SingleAttention


def _max_pool(maps: jax.Array) -> jax.Array:
    """2×2, over `[B, H, W, D]` of no negative value. An odd last row or column is kept."""
    count, rows, columns, width = maps.shape
    even = jnp.pad(maps, ((0, 0), (0, rows % 2), (0, columns % 2), (0, 0)))
    return even.reshape(count, (rows + 1) // 2, 2, -1, 2, width).max((2, 4))
