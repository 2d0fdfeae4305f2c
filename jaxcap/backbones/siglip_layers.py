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

from jaxcap.backbones.merging import Merges, merge
from jaxcap.base.arrays import aligned
from jaxcap.devices.precision import has_fused_attention, product
from jaxcap.devices.tracing import call_traced_once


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
    kept: tuple[float, ...] = ()

    @nn.compact
    def __call__(self, pixels: jax.Array) -> jax.Array:
        width, patch = self.sizes.hidden_size, (self.sizes.patch_size,) * 2
        embed = nn.Conv(width, patch, patch, padding="VALID", name="patch_embedding")
        grid = embed(pixels / 127.5 - 1)
        x = grid.reshape(len(grid), -1, width)
        x += nn.Embed(x.shape[1], width, name="position_embedding").embedding
        x = Encoder(self.sizes, self.kept, name="encoder")(x)
        return layer_norm(self.sizes, "post_layernorm")(x).reshape(grid.shape)


class Encoder(nn.Module):
    """`kept` is the share of the tokens that is left after each layer's attention, if any merge."""

    sizes: TowerSizes
    kept: tuple[float, ...] = ()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        merges, length = jax.vmap(Merges.none)(x) if self.kept else None, x.shape[1]
        for index, share in enumerate(self.kept or (1,) * self.sizes.num_hidden_layers):
            block = _Block(self.sizes, round(share * length), name=str(index))
            x, merges = call_traced_once(block, x, merges)
        return jnp.take_along_axis(x, merges.owners[..., None], 1) if merges else x


class _Block(nn.Module):
    sizes: TowerSizes
    kept: int

    @nn.compact
    def __call__(self, x: jax.Array, merges: Merges | None) -> tuple[jax.Array, Merges | None]:
        y = layer_norm(self.sizes, "layer_norm1")(x)
        x += Attention(self.sizes, name="self_attn")(y, y, merges.counts if merges else None)
        if merges and self.kept < x.shape[1]:
            x, merges = jax.vmap(merge, (0, 0, None))(x, merges, self.kept)
        return x + MLP(self.sizes, name="mlp")(layer_norm(self.sizes, "layer_norm2")(x)), merges


class Attention(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(
        self, queries: jax.Array, x: jax.Array, counts: jax.Array | None = None
    ) -> jax.Array:
        """Each token of `x` weighs as much as its `counts [B, T]` copies would."""
        width, heads = self.sizes.hidden_size, self.sizes.num_attention_heads
        layers = [Dense(width, name=f"{kind}_proj") for kind in "qkv"]
        query, key, value = (
            layer(y).reshape(*y.shape[:2], heads, -1)
            for layer, y in zip(layers, (queries, x, x), strict=True)
        )
        stored = layers[0].variables["params"]["kernel"].dtype
        suits_cudnn = stored == jnp.bfloat16 and query.shape[-1] in range(8, 129, 8)
        attend = _attend_fused if suits_cudnn and has_fused_attention() else _attend
        bias = None if counts is None else jnp.log(counts)[:, None]
        mixed = attend(query, key.astype(stored), value.astype(stored), bias)
        return Dense(width, name="out_proj")(mixed.reshape(queries.shape))


def _attend(query: jax.Array, key: jax.Array, value: jax.Array, bias: Any) -> jax.Array:
    """One head at a time, whose T × T weights fit a processor's cache."""

    def attend(head: list[jax.Array]) -> jax.Array:
        query, key, value = head
        scores = product(query * query.shape[-1] ** -0.5, key.mT)
        return product(nn.softmax(scores if bias is None else scores + bias), value)

    heads = [jnp.moveaxis(x, 2, 0) for x in (query, key, value)]
    return jnp.moveaxis(jax.lax.map(attend, heads), 0, 2)


def _attend_fused(query: jax.Array, key: jax.Array, value: jax.Array, bias: Any) -> jax.Array:
    if bias is not None:  # cuDNN broadcasts it over heads, but not over queries.
        bias = jnp.repeat(bias[:, None].astype(key.dtype), query.shape[1], 2)
    inputs = query.astype(key.dtype), key, value, bias
    return jax.nn.dot_product_attention(*inputs, implementation="cudnn").astype(query.dtype)


class MLP(nn.Module):
    sizes: TowerSizes

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.gelu(Dense(self.sizes.intermediate_size, name="fc1")(x), approximate=True)
        return Dense(self.sizes.hidden_size, name="fc2")(x)


class Dense(nn.Module):
    """Unlike Flax's, it does not widen a kernel that is stored in bfloat16."""

    features: int
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        zeros = nn.initializers.zeros
        y = product(x, self.param("kernel", zeros, (x.shape[-1], self.features)))
        return y + self.param("bias", zeros, (self.features,)) if self.use_bias else y


def layer_norm(sizes: TowerSizes, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(sizes.layer_norm_eps, use_fast_variance=False, name=name)


def from_pytorch(tensors: Mapping[str, np.ndarray], matrices: str = "float32") -> dict[str, Any]:
    """Flax's tree of parameters. The modules here are named as in Transformers."""
    params = {}
    for name, tensor in tensors.items():
        *path, leaf = (part for part in name.split(".") if part not in ("embeddings", "layers"))
        if leaf == "weight" and tensor.ndim == 1:
            leaf = "scale"
        elif leaf == "weight" and tensor.ndim == 2 and path[-1].endswith("embedding"):
            leaf = "embedding"
        elif leaf == "weight":
            leaf, tensor = "kernel", tensor.transpose(*range(2, tensor.ndim), 1, 0)
        is_dense = leaf == "kernel" and tensor.ndim == 2
        params[*path, leaf] = aligned(tensor, matrices if is_dense else "float32")
    return unflatten_dict(params)
