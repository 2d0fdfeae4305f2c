"""Dropout whose masks follow from each example's key, so that its device does not matter.

Mapping a model over examples would do that too, but it hides the batch from the matrix products,
and on a CPU `jax.random` would take a tenth of the step. A hash of each element's index is fused
into the operation that uses it, and no mask is stored.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

# Flax hides this stream inside a module's own `nn.scan` or `nn.vmap`, where axes mean other things.
_WHOLE_BATCH = "whole_batch"


def apply_with_keys(
    model: nn.Module, params: Any, keys: jax.Array, *args: Any, **options: Any
) -> Any:
    """`model.apply`, in which `nn.Dropout` on `[B, ...]` draws each row from one of `keys [B]`.

    Any other use of the dropout stream draws from the first key.
    """
    seeds, sites = jax.random.key_data(keys), itertools.count()

    def intercept(call: Callable, args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        if type(layer) is not nn.Dropout or context.method_name != "__call__":
            return call(*args, **kwargs)

        def drop(inputs: jax.Array, deterministic: bool | None = None, rng: Any = None) -> Any:
            shape = np.array(inputs.shape)
            shape[list(layer.broadcast_dims)] = 1
            is_active = 0 < layer.rate < 1 and not (deterministic or layer.deterministic)
            has_rows = layer.has_rng(_WHOLE_BATCH) and shape.size and shape[0] % len(keys) == 0
            if not (is_active and has_rows and rng is None):
                return call(inputs, deterministic, rng)
            bits = _random_bits(seeds, next(sites), math.prod(shape) // len(keys))
            kept = bits.reshape(shape) >= np.uint32(layer.rate * 2**32)
            return jnp.where(kept, inputs * (1 / (1 - layer.rate)), 0)

        return drop(*args, **kwargs)

    rngs = dict.fromkeys(("dropout", _WHOLE_BATCH), keys[0])
    with nn.intercept_methods(intercept):
        return model.apply({"params": params}, *args, rngs=rngs, **options)


def _random_bits(seeds: jax.Array, site: int, count: int) -> jax.Array:
    """`[B, count]` words for the `site`-th dropout of a model, from `seeds [B, 2]`."""
    first, second = _mix(seeds[:, :1] + np.uint32(site)), seeds[:, -1:]
    return _mix(_mix(jnp.arange(count, dtype=jnp.uint32) + second) ^ first)


def _mix(x: jax.Array) -> jax.Array:
    """MurmurHash3's finaliser, in which every bit of the input moves every bit of the output."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
