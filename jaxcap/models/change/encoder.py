"""What the speaker and the cycle module know of a change encoder.

Shapes: B pairs, H×W positions, C feature channels, D model width, M vectors.
"""

import flax.linen as nn
import jax
from flax import struct


class Change(struct.PyTreeNode):
    vectors: jax.Array  # [B, M, D], which the speaker attends over.
    before: jax.Array  # [B, D], which the cycle module combines with the caption...
    after: jax.Array  # [B, D], ...to predict this.
    gates: jax.Array  # [B, 2, H, W], the attention over the two images.


class ChangeEncoder(nn.Module):
    def __call__(self, before: jax.Array, after: jax.Array, *, train: bool = False) -> Change:
        """Compares two grids of standardised features, each `[B, H, W, C]`."""
        raise NotImplementedError
