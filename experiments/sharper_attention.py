"""GdisCap with an attention that is not flat, for `flickr8k_gdiscap_variants.yaml`.

Shapes: B photos in G groups of S, N regions, D width.
"""

import jax
import jax.numpy as jnp

from jaxcap.models import Encoding, Inputs, TransformerCaptioner
from jaxcap.models.image.captioner import Memory, weigh_in_groups
from jaxcap.models.layers import masked_softmax


class SharperGdisCap(TransformerCaptioner):
    """Compares regions less their group's mean, and multiplies Eq. 6's scores by `sharpness`."""

    sharpness: float = 8.0

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        x, mask = self.embed_regions(inputs, train=train)
        for layer in self.encoder:
            x = layer(x, mask, train=train)

        module, size = self.group_memory_attention, inputs.group_size
        _, attention = weigh_in_groups(module, _less_group_mean(x, mask, size), mask, size)
        commonness = attention["similarity"].sum(1) / max(size - 1, 1)
        distinctiveness = masked_softmax(-self.sharpness * commonness, mask)
        omega, b = (module.variables["params"][name] for name in ("omega", "b"))
        attention["distinctive"] = (omega * distinctiveness + b) * mask

        x *= attention["distinctive"][..., None].astype(x.dtype)
        projected = [layer.cross_attention.project(x) for layer in self.decoder]
        return Encoding(Memory(x, mask, projected), attention)


def _less_group_mean(x: jax.Array, mask: jax.Array, size: int) -> jax.Array:
    regions = x.reshape(-1, size * x.shape[1], x.shape[2])  # [G, S·N, D]
    is_real = mask.reshape(len(regions), -1, 1)
    mean = (regions * is_real).sum(1, keepdims=True) / jnp.maximum(is_real.sum(1, keepdims=True), 1)
    return (regions - mean).reshape(x.shape)
