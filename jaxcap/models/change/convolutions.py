"""VACC's 3×3 convolutions, those of Eq. 4 each joined with the pooling that follows it.

They equal a zero-padded `nn.Conv` with the same parameters. But as matrix products they are
faster, and several times so in Eq. 4, where every position has a map of its own to convolve.

Shapes: N maps of H×W positions and C channels.
"""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.models.layers import linear


class _Conv3x3(nn.Module):
    channels: int
    kernel_init: Callable = nn.initializers.lecun_normal()

    def kernel_and_bias(self, inputs: int) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", self.kernel_init, (3, 3, inputs, self.channels))
        return kernel, self.param("bias", nn.initializers.zeros, (self.channels,))


class Conv(_Conv3x3):
    """Convolves `[..., H, W, C]`: one product gives all nine taps, which are shifted and added."""

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        channels = maps.shape[-1]
        kernel, bias = self.kernel_and_bias(channels)
        taps = linear(maps, kernel.transpose(2, 0, 1, 3).reshape(channels, -1))
        total, zero = bias, np.zeros((), taps.dtype)
        for (y, x), tap in zip(np.ndindex(3, 3), jnp.split(taps, 9, axis=-1), strict=True):
            shift = [(1 - y, y - 1, 0), (1 - x, x - 1, 0), (0, 0, 0)]
            total += jax.lax.pad(tap, zero, [(0, 0, 0)] * (maps.ndim - 3) + shift)
        return total


class MaxPoolOfConv(_Conv3x3):
    """Convolves maps `[N, H, W]` and pools 2×2, keeping an odd last row or column."""

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        count, rows, columns = maps.shape
        kernel, bias = self.kernel_and_bias(inputs=1)
        # A banded matrix takes four rows of a map to the four corners of one row of cells.
        row_pairs = jnp.pad(maps, ((0, 0), (1, 1 + rows % 2), (0, 0))).reshape(
            count, -1, 2 * columns
        )
        seen = jnp.concatenate([row_pairs[:, :-1], row_pairs[:, 1:]], axis=-1)
        outputs = 2 * np.arange((columns + 1) // 2)[:, None] + np.arange(2)  # [cells, 2]
        down = _taps(np.arange(4), np.arange(1, 3), maps.dtype)
        across = _taps(np.arange(columns), np.minimum(outputs, columns - 1), maps.dtype)
        band = jnp.einsum("yrt,xuvl,yxc->rutlvc", down, across, kernel[:, :, 0])
        a, b, c, d = jnp.split(linear(seen, band.reshape(4 * columns, -1)), 4, axis=-1)

        upper, lower = jnp.where(a >= b, a, b), jnp.where(c >= d, c, d)
        has_no_lower = 2 * np.arange(seen.shape[1])[:, None] + 1 == rows
        pooled = jnp.where((upper >= lower) | has_no_lower, upper, lower)
        return pooled.reshape(count, -1, len(outputs), self.channels) + bias


class MeanOfConv(_Conv3x3):
    """The spatial mean of a convolution of `[N, H, W, C]`, without evaluating it anywhere.

    Each tap sees one window of the map, so the mean is linear in the nine window means.
    """

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        count, rows, columns, channels = maps.shape
        kernel, bias = self.kernel_and_bias(channels)
        windows = np.kron(_window(rows), _window(columns)).T  # [H·W, 9]
        # Spread over the channels, which costs less than moving their axis out of the way.
        means = maps.reshape(count, -1) @ np.kron(windows, np.eye(channels)).astype(maps.dtype)
        return means @ kernel.reshape(-1, self.channels) + bias


def _taps(inputs: np.ndarray, outputs: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`[3, inputs, *outputs]`: one where that tap of an output reads that input."""
    offsets = np.subtract.outer(inputs, outputs)
    return np.equal.outer([-1, 0, 1], offsets).astype(dtype)


def _window(size: int) -> np.ndarray:
    """`[3, size]`: the share of outputs at which each tap reads each position."""
    weights = np.full((3, size), 1 / size, np.float32)
    weights[0, -1] = weights[2, 0] = 0
    return weights
