"""A Transformer's encoder and decoder layers, each with one method that M² replaces.

Shapes: B photos, N regions, D width, K captions, T tokens.
"""

import flax.linen as nn
import jax

from jaxcap.models.image.blocks import (
    AttentionBlock,
    FeedForwardBlock,
    KeysAndValues,
    attend_to_past,
)


class _Layer(nn.Module):
    width: int
    heads: int
    mlp_width: int
    dropout: float
    hidden_dropout: float = 0.0
    epsilon: float = 1e-6

    def setup(self) -> None:
        # Flax gives parameters only to the blocks that a layer calls.
        self.self_attention = AttentionBlock(self.width, self.heads, self.dropout, self.epsilon)
        self.cross_attention = AttentionBlock(self.width, self.heads, self.dropout, self.epsilon)
        self.feed_forward = FeedForwardBlock(
            self.mlp_width, self.dropout, self.hidden_dropout, self.epsilon
        )


class EncoderLayer(_Layer):
    def __call__(self, x: jax.Array, mask: jax.Array, *, train: bool) -> jax.Array:
        source, mask = self.source(x, mask)
        x, _ = self.self_attention(x, source, mask[:, None], train=train)
        return self.feed_forward(x, train=train)

    def source(self, x: jax.Array, mask: jax.Array) -> tuple[KeysAndValues, jax.Array]:
        """What the regions `[B, N, D]` attend over, and its mask."""
        return self.self_attention.project(x), mask


class DecoderLayer(_Layer):
    def __call__(
        self,
        x: jax.Array,
        positions: jax.Array,
        past: KeysAndValues | None,
        memory: KeysAndValues,
        memory_mask: jax.Array,
        *,
        train: bool,
    ) -> tuple[jax.Array, KeysAndValues, jax.Array]:
        """Returns the output `[B, K, T, D]`, the new past, and the attention `[B, K, T, N]`."""
        x, seen = attend_to_past(self.self_attention, x, positions, past, train=train)

        # A photo's captions form one row of queries, so its memory is never copied.
        queries = x.reshape(len(x), -1, self.width)
        queries, regions = self.read(queries, memory, memory_mask[:, None], train=train)
        x = self.feed_forward(queries.reshape(x.shape), train=train)
        return x, seen, regions.reshape(*x.shape[:-1], -1)

    def read(
        self, queries: jax.Array, memory: KeysAndValues, mask: jax.Array, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        """Cross-attention of `queries [B, K·T, D]`, and its weights `[B, K·T, N]`."""
        return self.cross_attention(queries, memory, mask, train=train)
