"""The Transformer captioner that GdisCap builds on (its §3.2.1), with GdisCap as a switch.

Shapes: B photos, N regions or grid cells, D width, K captions, T tokens, V words.
"""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.errors import InputError
from jaxcap.models.captioner import Captioner, Decoded, Encoding, Inputs
from jaxcap.models.image.blocks import AttentionBlock, FeedForwardBlock, KeysAndValues, sinusoids
from jaxcap.models.image.gdiscap import GroupMemoryAttention, MemoryClassifier
from jaxcap.ranges import Count, Fraction, Whole


class Memory(NamedTuple):
    vectors: jax.Array  # [B, N, D]: M, or with group attention M′.
    mask: jax.Array  # [B, N]
    projected: list[KeysAndValues]  # For each decoder layer; all captions and steps share them.


class TransformerCaptioner(Captioner):
    """A post-LN encoder and decoder. With `group_attention`, it is GdisCap's model."""

    width: Count = 512
    heads: Count = 8
    mlp_width: Count = 2048
    encoder_layers: Whole = 3
    decoder_layers: Count = 3
    dropout: Fraction = 0.1
    group_attention: bool = False

    images_per_example: ClassVar[int] = 1
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset(
        {"distinctive_words", "memory_classification"}
    )

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(
                f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})."
            )
        super().__post_init__()

    def setup(self) -> None:
        sizes = (self.width, self.heads, self.mlp_width, self.dropout)
        self.projection = nn.Dense(self.width)
        self.projection_norm = nn.LayerNorm()
        self.encoder = [_EncoderLayer(*sizes) for _ in range(self.encoder_layers)]
        self.group_memory_attention = GroupMemoryAttention()
        self.classifier = MemoryClassifier(self.vocabulary_size)
        self.embed = nn.Embed(
            self.vocabulary_size, self.width, embedding_init=nn.initializers.normal(1.0)
        )
        self.decoder = [_DecoderLayer(*sizes) for _ in range(self.decoder_layers)]
        self.logits = nn.Dense(self.vocabulary_size)
        self.drop = nn.Dropout(self.dropout)

    @property
    def uses_groups(self) -> bool:
        return self.group_attention

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        mask = inputs.mask.reshape(len(inputs.mask), -1)
        x = inputs.features.reshape(*mask.shape, -1)
        x = self.projection_norm(self.drop(nn.relu(self.projection(x)), not train))
        for layer in self.encoder:
            x = layer(x, mask, train=train)

        attention = {}
        if self.group_attention:
            groups = (-1, inputs.group_size, mask.shape[1])
            weighted, distinctive, similarity = self.group_memory_attention(
                x.reshape(*groups, self.width), mask.reshape(groups)
            )
            x = weighted.reshape(x.shape)
            attention["distinctive"] = distinctive.reshape(mask.shape)
            attention["similarity"] = similarity.reshape(len(x), inputs.group_size, -1)
        projected = [layer.cross_attention.project(x) for layer in self.decoder]
        return Encoding(Memory(x, mask, projected), attention)

    def init_cache(self, encoding: Encoding, count: int, length: int) -> list[KeysAndValues]:
        photos = len(encoding.memory.mask)
        zeros = jnp.zeros((photos, count, self.heads, length, self.width // self.heads))
        return [KeysAndValues(zeros, zeros)] * self.decoder_layers

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        memory: Memory = encoding.memory
        positions = position + jnp.arange(tokens.shape[-1])
        x = self.drop(self.embed(tokens) + sinusoids(positions, self.width), not train)
        pasts = list(cache or [None] * self.decoder_layers)
        for index, layer in enumerate(self.decoder):
            x, pasts[index], regions = layer(
                x, positions, pasts[index], memory.projected[index], memory.mask, train=train
            )
        return Decoded(self.logits(x), pasts, {"regions": regions})

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        if loss == "memory_classification":
            return self.classifier(encoding.memory.vectors, encoding.memory.mask)
        return None

    @nn.nowrap
    def constrain(self, params: Any) -> Any:
        if not self.group_attention:
            return params
        name = "group_memory_attention"
        return params | {name: GroupMemoryAttention.constrain(params[name])}


class _Layer(nn.Module):
    width: int
    heads: int
    mlp_width: int
    dropout: float

    def setup(self) -> None:
        # Flax gives parameters only to the blocks that a layer calls.
        self.self_attention = AttentionBlock(self.width, self.heads, self.dropout)
        self.cross_attention = AttentionBlock(self.width, self.heads, self.dropout)
        self.feed_forward = FeedForwardBlock(self.mlp_width, self.dropout)


class _EncoderLayer(_Layer):
    def __call__(self, x: jax.Array, mask: jax.Array, *, train: bool) -> jax.Array:
        x, _ = self.self_attention(x, self.self_attention.project(x), mask[:, None], train=train)
        return self.feed_forward(x, train=train)


class _DecoderLayer(_Layer):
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
        seen = self.self_attention.project(x)
        if past is not None:
            seen = jax.tree.map(
                lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, positions[0], 3),
                past,
                seen,
            )
        causal = jnp.arange(seen.keys.shape[3]) <= positions[:, None]
        x, _ = self.self_attention(x, seen, causal, train=train)

        # A photo's captions form one row of queries, so its memory is never copied.
        queries = x.reshape(len(x), -1, self.width)
        queries, regions = self.cross_attention(queries, memory, memory_mask[:, None], train=train)
        x = self.feed_forward(queries.reshape(x.shape), train=train)
        return x, seen, regions.reshape(*x.shape[:-1], -1)
