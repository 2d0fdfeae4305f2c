"""Tracing a deep model's equal layers only once, which spares seconds at every start."""

import functools
from typing import Any

import flax.linen as nn
import jax


def call_traced_once(layer: nn.Module, *arguments: Any) -> Any:
    """`layer(*arguments)`, for a layer that needs only its parameters, and sows nothing."""
    if layer.is_initializing():
        return layer(*arguments)
    return _apply(layer.clone(parent=None, name=None), layer.variables, arguments)


@functools.partial(jax.jit, static_argnums=0)
def _apply(layer: nn.Module, variables: Any, arguments: tuple[Any, ...]) -> Any:
    return layer.apply(variables, *arguments)
