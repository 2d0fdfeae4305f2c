"""A Llama decoder whose dense layers can have low-rank adapters (LoRA, Hu et al., 2022).

Its modules are named as in Transformers' checkpoints.

Shapes: B examples, K continuations of each, T tokens, P tokens of the prefix that they share,
D width, G heads of keys, Q heads of queries for each of those, E a head's width, V words.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.devices.precision import product
from jaxcap.models.pretrained.distinct_rows import DistinctRows


@dataclasses.dataclass(frozen=True)
class LlamaSizes:
    """Keys of a `config.json`."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float
    rope_theta: float

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """Raises a KeyError or a ValueError for a variant that computes something else."""
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        kinds = rope.get("rope_type", rope.get("type", "default")), config.get("hidden_act", "silu")
        has_bias = config.get("attention_bias") or config.get("mlp_bias")
        if config["model_type"] != "llama" or kinds != ("default", "silu") or has_bias:
            raise ValueError("another language model than a plain Llama")
        heads = config["num_attention_heads"]
        implied = {"num_key_value_heads": heads, "head_dim": config["hidden_size"] // heads}
        stated = {**implied, **rope, **config}
        return cls(**{field.name: stated[field.name] for field in dataclasses.fields(cls)})


class KeysAndValues(NamedTuple):
    keys: jax.Array  # [B, K, G, T, E]. A prefix has K = 1.
    values: jax.Array


class Linear(nn.Module):
    """x·W + x·down·up, in which W is frozen and the adapter starts at zero."""

    features: int
    rank: int = 0

    @nn.compact
    def __call__(self, x: jax.Array, distinct: DistinctRows | None = None) -> jax.Array:
        zeros, rows = nn.initializers.zeros, x.reshape(-1, x.shape[-1])
        weight = self.param("weight", zeros, (x.shape[-1], self.features))
        y = distinct.product(rows, weight) if distinct else product(rows, weight)
        if self.rank:
            down = self.param("down", nn.initializers.lecun_normal(), (x.shape[-1], self.rank))
            y += rows @ down @ self.param("up", zeros, (self.rank, self.features))
        return y.reshape(*x.shape[:-1], self.features)


class RMSNorm(nn.Module):
    epsilon: float

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        size = jnp.square(x.astype(jnp.float32)).mean(-1, keepdims=True)
        weight = self.param("weight", nn.initializers.ones, x.shape[-1:])
        return (x * jax.lax.rsqrt(size + self.epsilon)).astype(x.dtype) * weight


class Block(nn.Module):
    sizes: LlamaSizes
    rank: int

    @nn.compact
    def __call__(
        self,
        x: jax.Array,
        position: jax.Array | int,
        prefix: KeysAndValues | None,
        past: KeysAndValues | None,
        distinct: DistinctRows | None = None,
    ) -> tuple[jax.Array, KeysAndValues, jax.Array]:
        """Reads `x [B, K, T, D]`, which stands at `position` after the `prefix`.

        Returns:
          Its output; its keys and values, written into `past` if there is one; and the attention
          `[B, K, T, P]` to the prefix, averaged over the heads.
        """
        sizes, (batch, count, length, width) = self.sizes, x.shape
        groups, shared = sizes.num_key_value_heads, prefix.keys.shape[-2] if prefix else 0
        places = position + jnp.arange(length)

        def linear(name: str, features: int, y: jax.Array) -> jax.Array:
            # The prefix is read without adapters, which spares its gradient's time and memory.
            return Linear(features, self.rank if prefix else 0, name=name)(y, distinct)

        def heads(name: str, number: int) -> jax.Array:
            projected = linear(name, number * sizes.head_dim, y)
            return projected.reshape(batch, count, length, number, -1).swapaxes(2, 3)

        y = RMSNorm(sizes.rms_norm_eps, name="input_layernorm")(x)
        queries = _rotated(heads("q_proj", sizes.num_attention_heads), shared + places, sizes)
        keys = _rotated(heads("k_proj", groups), shared + places, sizes)
        own = KeysAndValues(keys, heads("v_proj", groups))
        if past:
            write = jax.lax.dynamic_update_slice_in_dim
            own = jax.tree.map(lambda old, new: write(old, new, position, axis=3), past, own)
        grouped = queries.reshape(batch, count, groups, -1, sizes.head_dim)
        mixed, to_prefix = _attend(grouped, places, own, prefix)
        mixed = mixed.reshape(queries.shape).swapaxes(2, 3).reshape(batch, count, length, -1)
        x += linear("o_proj", width, mixed)
        to_prefix = to_prefix.reshape(*queries.shape[:-1], shared).mean(2)

        y = RMSNorm(sizes.rms_norm_eps, name="post_attention_layernorm")(x)
        gate, up = (linear(name, sizes.intermediate_size, y) for name in ("gate_proj", "up_proj"))
        return x + linear("down_proj", width, nn.silu(gate) * up), own, to_prefix


def _attend(
    queries: jax.Array, places: jax.Array, own: KeysAndValues, prefix: KeysAndValues | None
) -> tuple[jax.Array, jax.Array]:
    """One softmax over the prefix and the earlier tokens, without copying the prefix K times.

    The queries and both results are `[B, K, G, Q·T, ...]`.
    """
    batch, count, groups, rows = queries.shape[:4]
    shared_keys, shared_values = (x[:, 0] for x in prefix or jax.tree.map(_no_tokens, own))

    def by_shared(x: jax.Array, y: jax.Array) -> jax.Array:
        """A CPU multiplies a plain stack of matrices several times faster than an einsum."""
        stack = x.swapaxes(1, 2).reshape(batch, groups, count * rows, x.shape[-1])
        return (stack @ y).reshape(batch, groups, count, rows, y.shape[-1]).swapaxes(1, 2)

    queries *= queries.shape[-1] ** -0.5
    is_earlier = jnp.arange(own.keys.shape[-2]) <= jnp.tile(places, rows // len(places))[:, None]
    scores = [
        by_shared(queries, shared_keys.mT),
        jnp.where(is_earlier, queries @ own.keys.mT, -jnp.inf),
    ]
    weights = nn.softmax(jnp.concatenate(scores, -1).astype(jnp.float32)).astype(queries.dtype)
    to_prefix, to_own = jnp.split(weights, [shared_keys.shape[-2]], axis=-1)
    mixed = by_shared(to_prefix, shared_values) + to_own @ own.values
    return mixed, to_prefix


def _no_tokens(x: jax.Array) -> jax.Array:
    return x[..., :0, :]


def _rotated(x: jax.Array, places: jax.Array, sizes: LlamaSizes) -> jax.Array:
    """Rotary positions on `x [..., T, E]`, which pair each channel with the one E/2 further."""
    half = sizes.head_dim // 2
    angles = places[:, None] * sizes.rope_theta ** (-jnp.arange(half) / half)
    cos, sin, first, second = jnp.cos(angles), jnp.sin(angles), x[..., :half], x[..., half:]
    turned = jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)
    return turned.astype(x.dtype)
