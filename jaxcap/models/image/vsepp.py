"""VSE++, the retrieval model through which GdisCap finds similar photos (its §3.1).

Faghri et al., "VSE++: Improving Visual-Semantic Embeddings with Hard Negatives", BMVC 2018.

Shapes: B photos or captions, C feature channels, T tokens, D width.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.layers import unit_length
from jaxcap.text.vocabulary import PAD


class VSEPP(nn.Module):
    """Maps photos and captions to unit vectors, whose dot product says how well they match."""

    vocabulary_size: int
    width: Count = 1024
    embedding_size: Count = 300
    dropout: Fraction = 0.0

    task: ClassVar[str] = "retrieval"
    images_per_example: ClassVar[int] = 1
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset()
    uses_groups: ClassVar[bool] = False

    def setup(self) -> None:
        self.projection = nn.Dense(self.width)
        self.embed = nn.Embed(self.vocabulary_size, self.embedding_size)
        self.gru = nn.RNN(nn.GRUCell(self.width), return_carry=True)
        self.drop = nn.Dropout(self.dropout)

    def embed_photos(self, pooled: jax.Array, *, train: bool = False) -> jax.Array:
        """From mean features `[B, C]` to `[B, D]`."""
        return unit_length(self.projection(self.drop(unit_length(pooled), not train)))

    def embed_captions(
        self, tokens: jax.Array, *, train: bool = False, dtype: Any = jnp.float32
    ) -> jax.Array:
        """From padded `tokens [B, T]` to `[B, D]`: the GRU's state after the last one."""
        words = self.drop(self.embed(tokens).astype(dtype), not train)
        start = jnp.zeros((*tokens.shape[:-1], self.width), dtype)
        state, _ = self.gru(words, initial_carry=start, seq_lengths=(tokens != PAD).sum(-1))
        return unit_length(state)
