"""Merging an image's most similar tokens between layers (ToMe, Bolya et al., 2023).

We choose the pairs by Ward's criterion, which changed the captions less than their cosine did.

Shapes: P patches, T tokens, C channels.
"""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp


class Merges(NamedTuple):
    """What has become of one image's patches."""

    owners: jax.Array  # [P]: the token that stands for each.
    counts: jax.Array  # [T]: how many each token stands for.

    @classmethod
    def none(cls, patches: jax.Array) -> Self:
        return cls(jnp.arange(len(patches)), jnp.ones(len(patches)))


def merge(tokens: jax.Array, merges: Merges, kept: int) -> tuple[jax.Array, Merges]:
    """`kept` of the `tokens [T, C]`, and at least half. Even ones may join an odd one."""
    counts, centred = merges.counts, tokens - tokens.mean(0)
    squares = jnp.square(centred).sum(-1)
    # XLA's GPU compiler can abort when it fuses these strided slices into the product.
    evens, odds = jax.lax.optimization_barrier((centred[::2], centred[1::2]))
    distances = squares[::2, None] + squares[1::2] - 2 * evens @ odds.T
    costs = distances / (1 / counts[::2, None] + 1 / counts[1::2])
    odd = len(tokens) // 2
    _, alone = jax.lax.top_k(costs.min(1), kept - odd)
    targets = costs.argmin(1).at[alone].set(jnp.arange(odd, kept))
    owners = (jnp.arange(len(tokens)) // 2).at[::2].set(targets)

    # As a product, since a scattered sum has no fixed order on a GPU.
    members = (owners == jnp.arange(kept)[:, None]) * counts
    merged = members @ tokens / members.sum(1, keepdims=True)
    return merged, Merges(owners[merges.owners], members.sum(1))
