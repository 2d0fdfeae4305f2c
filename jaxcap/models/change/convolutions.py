"""The two 3×3 convolutions of VACC's Eq. 4, each joined with the pooling that follows it.

They equal a zero-padded `nn.Conv` with the same parameters. But every position of an image
has a map of its own to convolve, and as matrix products that is several times faster.

Shapes: N maps of H×W positions and C channels.
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np


class _Conv3x3(nn.Module):
    channels: int

    def kernel_and_bias(self, inputs: int) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (3, 3, inputs, self.channels))
        return kernel, self.param("bias", nn.initializers.zeros, (self.channels,))


class MaxPoolOfConv(_Conv3x3):
    """Convolves maps `[N, H, W]` and pools 2×2, keeping an odd last row or column."""

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        _, rows, columns = maps.shape
        kernel, bias = self.kernel_and_bias(inputs=1)
        # A banded matrix takes three rows of a map to one row of the output.
        shifts = np.stack([np.eye(columns, k=1 - tap, dtype=maps.dtype) for tap in range(3)])
        band = jnp.einsum("xuv,yxc->yuvc", shifts, kernel[:, :, 0])
        padded = jnp.pad(maps, ((0, 0), (1, 1), (0, 0)))

        def corner(top: int, left: int) -> jax.Array:
            """The outputs at one corner of every 2×2 cell."""
            seen = jnp.stack([padded[:, top + y : rows + y : 2] for y in range(3)], axis=2)
            outputs = jnp.tensordot(seen, band[:, :, left::2], axes=2)
            missing = ((0, 0), (0, top * rows % 2), (0, left * columns % 2), (0, 0))
            return jnp.pad(outputs, missing, constant_values=-jnp.inf)

        corners = [corner(top, left) for top in (0, 1) for left in (0, 1)]
        return functools.reduce(jnp.maximum, corners) + bias


class MeanOfConv(_Conv3x3):
    """The spatial mean of a convolution of `[N, H, W, C]`, without evaluating it anywhere.

    Each tap sees one window of the map, so the mean is linear in the nine window means.
    """

    @nn.compact
    def __call__(self, maps: jax.Array) -> jax.Array:
        _, rows, columns, channels = maps.shape
        kernel, bias = self.kernel_and_bias(channels)
        windows = np.einsum("yh,xw->hwyx", _window(rows), _window(columns))
        means = jnp.einsum("nhwc,hwyx->nyxc", maps, windows.astype(maps.dtype))
        return jnp.tensordot(means, kernel, axes=3) + bias


def _window(size: int) -> np.ndarray:
    """`[3, size]`: the share of outputs at which each tap reads each position."""
    weights = np.full((3, size), 1 / size, np.float32)
    weights[0, -1] = weights[2, 0] = 0
    return weights
