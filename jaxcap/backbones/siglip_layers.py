"""The Transformer of SigLIP (Zhai et al., 2023), which is also SmolVLM's vision tower.

Shapes: B images or texts, H×W pixels or patches, T tokens, C channels.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import unflatten_dict


@dataclasses.dataclass(frozen=True)
class TowerSizes:
    """The keys of a `config.json`, with the values that it may leave out."""

    hidden_size: int = 768
    intermediate_size: int = 3072
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"
    image_size: int = 224
    patch_size: int = 16

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """Raises a ValueError for a variant that computes something else."""
        sizes = cls(**{f.name: config[f.name] for f in dataclasses.fields(cls) if f.name in config})
        if sizes.hidden_act != cls.hidden_act:
            raise ValueError(f"has the activation {sizes.hidden_act}")
        return sizes


class VisionTower(nn.Module):
    """Maps the bytes `[B, H, W, 3]` of images to normalised patch tokens `[B, H/P, W/P, C]`."""

    sizes: TowerSizes

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        width, patch = self.sizes.hidden_size, (self.sizes.patch_size,) * 2
        embed = nn.Conv(width, patch, patch, padding="VALID", name="patch_embedding")
        grid = embed(pixels / 127.5 - 1)
        x = grid.reshape(len(grid), -1, width)
        x += nn.Embed(x.shape[1], width, name="position_embedding").embedding
        x = Encoder(self.sizes, name="encoder")(x)
        return layer_norm(self.sizes, "post_layernorm")(x).reshape(grid.shape)


class Encoder(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for index in range(self.sizes.num_hidden_layers):
            x = _Block(self.sizes, name=str(index))(x)
        return x


class _Block(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        y = layer_norm(self.sizes, "layer_norm1")(x)
        x += Attention(self.sizes, name="self_attn")(y, y)
        return x + MLP(self.sizes, name="mlp")(layer_norm(self.sizes, "layer_norm2")(x))


class Attention(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(self, queries: jax.Array, x: jax.Array) -> jax.Array:
        width, heads = self.sizes.hidden_size, self.sizes.num_attention_heads

        def project(name: str, y: jax.Array) -> jax.Array:
            split = nn.Dense(width, name=name)(y).reshape(*y.shape[:2], heads, -1)
            return jnp.moveaxis(split, 2, 0)

        def attend(head: tuple[jax.Array, ...]) -> jax.Array:
            query, key, value = head
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            weights = jnp.exp(scores - scores.max(-1, keepdims=True))
            return weights @ value / weights.sum(-1, keepdims=True)

        # One head at a time, whose T × T weights fit a processor's cache.
        projected = project("q_proj", queries), project("k_proj", x), project("v_proj", x)
        mixed = jnp.moveaxis(jax.lax.map(attend, projected), 0, 2).reshape(queries.shape)
        return nn.Dense(width, name="out_proj")(mixed)


class MLP(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.gelu(nn.Dense(self.sizes.intermediate_size, name="fc1")(x), approximate=True)
        return nn.Dense(self.sizes.hidden_size, name="fc2")(x)


def layer_norm(sizes: TowerSizes, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.layer_norm_eps, use_fast_variance=False, name=name)


def from_pytorch(tensors: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Flax's tree of float32 parameters. The modules here are named as in Transformers."""
    params = {}
    for name, tensor in tensors.items():
        *path, leaf = (part for part in name.split(".") if part not in ("embeddings", "layers"))
        if leaf == "weight" and tensor.ndim == 1:
            leaf = "scale"
        elif leaf == "weight" and tensor.ndim == 2 and path[-1].endswith("embedding"):
            leaf = "embedding"
        elif leaf == "weight":
            leaf, tensor = "kernel", tensor.transpose(*range(2, tensor.ndim), 1, 0)
        params[*path, leaf] = np.ascontiguousarray(tensor, jnp.float32)
    return unflatten_dict(params)
