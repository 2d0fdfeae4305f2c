"""3×3 convolution with a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray (2016).

A 6×6 tile `d` and a kernel `g` give 4×4 outputs as `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`. Summed over the
input channels, the 36 elementwise products become 36 matrix products.

Shapes: N images, H×W cells in h×w tiles, C input and D output channels.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

_B_TRANSPOSED = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_A_TRANSPOSED = (
    (1, 1, 1, 1, 1, 0),
    (0, 1, -1, 2, -2, 0),
    (0, 1, 1, 4, 4, 0),
    (0, 1, -1, 8, -8, 1),
)


def transform_kernel(kernel: np.ndarray) -> np.ndarray:
    """`G g Gᵀ`: maps `[3, 3, C, D]` to `[36, C, D]`, column by column as `convolve` has it."""
    products = np.kron(_G, _G) @ np.asarray(kernel).swapaxes(0, 1).reshape(9, -1)
    return products.astype(np.float32).reshape(36, *kernel.shape[2:])


def convolve(x: jax.Array, transformed_kernel: jax.Array) -> jax.Array:
    """Maps `[N, H, W, C]` to `[N, H, W, D]`, with a stride of one and zeros round the edges."""
    count, height, width, channels = x.shape
    h, w = -(-height // 4), -(-width // 4)
    x = jnp.pad(x, ((0, 0), (1, 4 * h + 1 - height), (1, 4 * w + 1 - width), (0, 0)))
    x = _combine(_B_TRANSPOSED, [x[:, i : i + 4 * h - 3 : 4] for i in range(6)], axis=0)
    x = _combine(_B_TRANSPOSED, [x[..., i : i + 4 * w - 3 : 4, :] for i in range(6)], axis=0)
    y = x.reshape(36, -1, channels) @ transformed_kernel
    y = _combine(_A_TRANSPOSED, list(y.reshape(6, 6, count, h, w, -1)), axis=4)
    y = _combine(_A_TRANSPOSED, list(y), axis=2)  # [N, h, 4, w, 4, D]
    return y.reshape(count, 4 * h, 4 * w, -1)[:, :height, :width]


def _combine(matrix: Sequence[Sequence[int]], terms: list[jax.Array], axis: int) -> jax.Array:
    """`matrix @ terms`, stacked on `axis`. As sums it runs twice as fast as a product so thin."""
    sums = [sum(a * term for a, term in zip(row, terms, strict=True) if a) for row in matrix]
    return jnp.stack([jnp.asarray(total) for total in sums], axis)
