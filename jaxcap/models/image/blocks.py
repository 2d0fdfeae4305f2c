"""The blocks of a post-LN Transformer, with keys and values that can be kept and shared.

Shapes: Q queries, N keys, D width, A heads of width F. Any axes may come before them.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.models.layers import masked_softmax


class KeysAndValues(NamedTuple):
    keys: jax.Array  # [..., A, N, F]
    values: jax.Array


class AttentionBlock(nn.Module):
    """LN(x + MH(x, keys, values)): GdisCap's Eq. 1."""

    width: int
    heads: int
    dropout: float

    def setup(self) -> None:
        self.query, self.key, self.value, self.output = (nn.Dense(self.width) for _ in range(4))
        self.drop = nn.Dropout(self.dropout)
        self.norm = nn.LayerNorm()

    def project(self, source: jax.Array) -> KeysAndValues:
        return KeysAndValues(self._split(self.key(source)), self._split(self.value(source)))

    def __call__(
        self, x: jax.Array, source: KeysAndValues, mask: jax.Array, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the output `[..., Q, D]` and the heads' mean attention `[..., Q, N]`."""
        queries = self._split(self.query(x)) * (self.width // self.heads) ** -0.5
        weights = masked_softmax(queries @ source.keys.mT, mask[..., None, :, :])
        attended = (weights @ source.values).swapaxes(-2, -3).reshape(x.shape)
        return self.norm(x + self.drop(self.output(attended), not train)), weights.mean(-3)

    def _split(self, x: jax.Array) -> jax.Array:
        return x.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)


class FeedForwardBlock(nn.Module):
    """LN(x + MLP(x)): GdisCap's Eq. 2."""

    hidden_width: int
    dropout: float

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        hidden = nn.relu(nn.Dense(self.hidden_width, name="hidden")(x))
        output = nn.Dropout(self.dropout)(nn.Dense(x.shape[-1], name="output")(hidden), not train)
        return nn.LayerNorm(name="norm")(x + output)


def sinusoids(positions: jax.Array, width: int) -> jax.Array:
    """The position code `[T, width]` of Vaswani et al., with sines and cosines in turn."""
    channels = np.arange(width)
    angles = positions[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return jnp.where(channels % 2 == 0, jnp.sin(angles), jnp.cos(angles))
