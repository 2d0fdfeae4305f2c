"""An LSTM in two halves, its weights and its gates, so that a caller can arrange the products.

The parameters are those of Flax's `LSTMCell`, drawn from the same distributions.
"""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

LSTMState = tuple[jax.Array, jax.Array]  # The cell and the output.

_GATES = "ifgo"


class LSTMWeights(nn.Module):
    width: int

    @nn.compact
    def __call__(self, sizes: Sequence[int]) -> tuple[list[jax.Array], jax.Array, jax.Array]:
        """A kernel for each part of the input, the recurrent kernel, and the bias.

        The last axis of each holds the four gates, side by side.
        """
        inputs = [_Input(name=f"i{gate}")(sum(sizes), self.width) for gate in _GATES]
        kernels, biases = zip(*(_Recurrent(name=f"h{g}")(self.width) for g in _GATES), strict=True)
        parts = jnp.split(jnp.hstack(inputs), np.cumsum(sizes[:-1]))
        return parts, jnp.hstack(kernels), jnp.hstack(biases)


def lstm(cell: jax.Array, gates: jax.Array) -> LSTMState:
    """The next state, from the sum `[..., 4·D]` of all the products and the bias."""
    i, f, g, o = jnp.split(gates, len(_GATES), axis=-1)
    cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * nn.tanh(g)
    return cell, nn.sigmoid(o) * nn.tanh(cell)


class _Input(nn.Module):
    @nn.compact
    def __call__(self, inputs: int, width: int) -> jax.Array:
        return self.param("kernel", nn.initializers.lecun_normal(), (inputs, width))


class _Recurrent(nn.Module):
    @nn.compact
    def __call__(self, width: int) -> tuple[jax.Array, jax.Array]:
        kernel = self.param("kernel", nn.initializers.orthogonal(), (width, width))
        return kernel, self.param("bias", nn.initializers.zeros, (width,))
