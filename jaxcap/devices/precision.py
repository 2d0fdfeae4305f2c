"""`train.precision`: computing in bfloat16 while the weights stay in float32.

A model computes in the type of its features and of the parameters that it is handed. Softmaxes,
the statistics of norms, and losses return to float32 by themselves.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def in_full_float32(function: Callable) -> Callable:
    """TPUs and recent GPUs round a product's inputs by default, even if those are float32."""

    @functools.wraps(function)
    def exact(*arguments: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments)

    return exact


def for_computing(params: Any, precision: str) -> Any:
    """A copy of the parameters in `precision`, through which gradients return as float32."""

    def convert(path: tuple[Any, ...], x: jax.Array) -> jax.Array:
        # The gradient of a scalar or of a word's embedding is a long sum of small terms.
        is_embedding = path[-1] == jax.tree_util.DictKey("embedding")
        is_float = jnp.issubdtype(x.dtype, jnp.floating)
        return x.astype(precision) if is_float and x.ndim and not is_embedding else x

    return jax.tree.map_with_path(convert, params)
