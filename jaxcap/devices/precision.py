"""Computing in bfloat16, under `train.precision` or `model.shortcuts`, and in full float32.

A model computes in the type of its features and of the parameters that it is handed. Softmaxes,
the statistics of norms, and losses return to float32 by themselves.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp

# Those of the pretrained captioner. "mild" rounds products and reduces large photos sooner, and
# "all" also merges image tokens.
Shortcuts = Literal["none", "mild", "all"]


def frozen_precision(shortcuts: Shortcuts) -> str:
    """The type of the pretrained matrices. Without hardware for bfloat16, float32 is faster."""
    return "bfloat16" if shortcuts != "none" and _has_bfloat16() else "float32"


@functools.cache
def _has_bfloat16() -> bool:
    device, processor = jax.local_devices()[0], Path("/proc/cpuinfo")
    if device.platform == "cpu":
        return processor.exists() and "avx512_bf16" in processor.read_text()
    return device.platform == "tpu" or has_fused_attention()


def has_fused_attention() -> bool:
    """Whether the device is an NVIDIA GPU from Ampere on."""
    device = jax.local_devices()[0]
    return "cuda" in device.client.platform_version and float(device.compute_capability) >= 8


def product(x: jax.Array, y: jax.Array) -> jax.Array:
    """`x @ y` in the type of `x`. If only `y` is bfloat16, `x` is rounded, and the sums are not."""
    return _rounded_product(x, y) if y.dtype == jnp.bfloat16 != x.dtype else x @ y


def _round_and_multiply(x: jax.Array, y: jax.Array) -> jax.Array:
    # On a CPU, XLA would answer the algorithm BF16_BF16_F32 with a product in float32.
    return jnp.matmul(x.astype(y.dtype), y, preferred_element_type=x.dtype)


# `y` is frozen. JAX's own rule would widen it, and so multiply in float32.
_rounded_product = jax.custom_vjp(_round_and_multiply)
_rounded_product.defvjp(
    lambda x, y: (_round_and_multiply(x, y), y),
    lambda y, gradient: (_round_and_multiply(gradient, y.mT), None),
)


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
