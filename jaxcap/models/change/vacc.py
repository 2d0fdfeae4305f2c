"""VACC's difference encoder, Eq. 1 to 10.

Kim et al., "Viewpoint-Agnostic Change Captioning with Cycle Consistency", ICCV 2021.

The paper gives no start values, and with default ones the model stays at chance. Here it
starts out by aligning look-alike positions, subtracting them, and attending to what is left.

Shapes: B pairs, H×W = N positions, C feature channels, D model width. An axis of 2 holds the
before and the after image, which share all weights.
"""

import functools
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.change.captioner import Change, ChangeEncoder
from jaxcap.models.change.convolutions import Conv, MaxPoolOfConv, MeanOfConv
from jaxcap.models.change.matching import (
    START_SHARPNESS,
    after_minus_before,
    drop_channels,
    embed_grids,
    match_positions,
    pool,
)
from jaxcap.models.layers import Dense

_START_GATE_LOGIT = -4.0
_START_GATE_GAIN = 3.0


class VACCEncoder(ChangeEncoder):
    """Reduces two feature grids to x_bef, x_diff and x_aft.

    Attributes:
      width: D.
      match_channels: The channels after Eq. 4's conv₂.
      gate_channels: The channels after Eq. 7's conv₅. The paper gives none, so these are DUDA's.
      gate_norm: Whether to normalise after conv₅, which the paper does not.
      feature_dropout: The dropout rate on the backbone's features.
      viewpoint_encoding: Table 2's VP. Without it X_{j|i} is X_j, and there is no s_i.
      fused_difference: Table 2's Diff. Without it plain subtraction replaces Eq. 5.
      cycle_inputs: What the cycle module matches: x_bef and x_aft, or with "images" the spatial
        means of X_bef and X_aft, which is Table 1's wrong hook-up VACC (I).
    """

    width: Count = 512
    match_channels: Count = 16
    gate_channels: Count = 128
    gate_norm: bool = True
    feature_dropout: Fraction = 0.0
    viewpoint_encoding: bool = True
    fused_difference: bool = True
    cycle_inputs: Literal["changed", "images"] = "changed"

    @nn.compact
    def __call__(self, before: jax.Array, after: jax.Array, *, train: bool = False) -> Change:
        features = jnp.stack([before, after], axis=1)
        grids = embed_grids(drop_channels(features, self.feature_dropout, train=train), self.width)

        aligned, matches = grids[:, ::-1], None
        if self.viewpoint_encoding:
            aligned, matches = ViewpointEncoder(self.match_channels, name="viewpoint")(grids)
        subtract = (
            FusedDifference(name="difference") if self.fused_difference else after_minus_before
        )
        differences = subtract(grids, aligned)
        gates = _Gate(self.gate_channels, self.gate_norm, name="gate")(grids, differences, matches)
        pooled = pool(gates, grids)  # Eq. 8

        x_bef, x_aft = pooled[:, 0], pooled[:, 1]
        fuse = _Fusion(name="fusion")
        x_diff = fuse(x_bef * x_aft, x_aft) - fuse(x_bef * x_aft, x_bef)  # Eq. 9, 10
        matched = pooled if self.cycle_inputs == "changed" else grids.mean((2, 3))
        return Change(
            jnp.stack([x_bef, x_diff, x_aft], axis=1), matched[:, 0], matched[:, 1], gates
        )


class ViewpointEncoder(nn.Module):
    """Eq. 1 to 4: lays each image's counterpart out on its own grid.

    We read Eq. 4 so that each position owns one match map, which is pooled 2×2. The paper gives no
    number of channels.
    """

    match_channels: int = 16

    @nn.compact
    def __call__(self, grids: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Maps X_i to X_{j|i} and s_i, all three `[B, 2, H, W, D]`."""
        rows, columns, width = grids.shape[2:]
        k = self.param("k", nn.initializers.constant(START_SHARPNESS), ())
        _, alpha, aligned = match_positions(grids, k)  # Eq. 1 to 3

        # Scaled so that an even match reads 1, whatever the size of the grid.
        match_maps = rows * columns * alpha.reshape(-1, rows, columns)
        hidden = MaxPoolOfConv(self.match_channels, name="conv2")(match_maps)
        matches = MeanOfConv(width, name="conv1")(hidden)  # Eq. 4
        return aligned, matches.reshape(grids.shape)


class FusedDifference(nn.Module):
    """Eq. 5 and 6: after minus before, on each image's own grid.

    We take Eq. 5 to define the fused grid, although its left side lacks the tilde. An image's own
    grid enters Eq. 6 unfused.
    """

    @nn.compact
    def __call__(self, grids: jax.Array, aligned: jax.Array) -> jax.Array:
        """Maps X_i and X_{j|i} to X_{diff|i}, all three `[B, 2, H, W, D]`."""
        return after_minus_before(grids, _Fusion(name="conv3")(grids * aligned, aligned))


class _Fusion(nn.Module):
    """ReLU(FC([product; x])) of Eq. 5 and 9. It starts as the identity on x."""

    @nn.compact
    def __call__(self, product: jax.Array, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        linear = Dense(width, kernel_init=lambda *_: jnp.eye(2 * width, width, k=-width))
        return nn.relu(linear(jnp.concatenate([product, x], axis=-1)))


class _Gate(nn.Module):
    """Eq. 7. It starts nearly shut, and most open where the pair differs most."""

    channels: int
    norm: bool

    @nn.compact
    def __call__(
        self, grids: jax.Array, differences: jax.Array, matches: jax.Array | None
    ) -> jax.Array:
        start = functools.partial(_reads_own_difference, grids.shape[-1])
        conv5 = Conv(self.channels, kernel_init=start, name="conv5")
        conv4 = Dense(
            1,
            kernel_init=nn.initializers.constant(_START_GATE_GAIN / self.channels),
            bias_init=nn.initializers.constant(_START_GATE_LOGIT),
            name="conv4",
        )
        parts = [grids, differences] if matches is None else [grids, differences, matches]
        hidden = conv5(jnp.concatenate(parts, axis=-1))
        if self.norm:
            # Centres each channel over the pair, so that no update can switch it off for good.
            hidden = nn.GroupNorm(num_groups=self.channels, name="norm")(hidden)
        return nn.sigmoid(conv4(nn.relu(hidden))[..., 0])


def _reads_own_difference(
    width: int, key: jax.Array, shape: tuple[int, ...], dtype: Any = jnp.float32
) -> jax.Array:
    """A 3×3 kernel that is zero but for the centre tap on its second `width` channels."""
    centre = nn.initializers.lecun_normal()(key, (width, shape[3]), dtype)
    return jnp.zeros(shape, dtype).at[1, 1, width : 2 * width].set(centre)
