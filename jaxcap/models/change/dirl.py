"""DIRL+CCR: each image minus what it reads of the other, and a Transformer that describes that.

Tu et al., "Distractors-Immune Representation Learning with Cross-modal Contrastive Regularization
for Change Captioning", ECCV 2024.

Shapes: B pairs, H×W = N positions, D width, K captions, T tokens. An axis of 2 holds the before
and the after image, which share all weights.
"""

from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.errors import InputError
from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.captioner import Decoded, Encoding, Inputs
from jaxcap.models.change.captioner import ContrastiveCaptioner
from jaxcap.models.change.matching import drop_channels
from jaxcap.models.image.blocks import (
    AttentionBlock,
    FeedForwardBlock,
    KeysAndValues,
    attend_to_past,
    sinusoids,
)
from jaxcap.models.layers import Dense
from jaxcap.text.vocabulary import PAD

_TEMPERATURE = 0.5
_MLP_FACTOR = 4


class _Memory(NamedTuple):
    tokens: jax.Array  # [B, 2, N, D], before any attention.
    projected: list[KeysAndValues]  # The differences, as each decoder layer reads them.


class DIRLCaptioner(ContrastiveCaptioner):
    """Its attention over an image is the length of the difference, as a share of the longest.

    Attributes:
      feature_dropout: The dropout rate on the backbone's features.
      matching_start: Whether the encoder starts out reading the other image's look-alike
        positions, as VACC's does. Its authors' starts at random.
    """

    width: Count = 512
    embedding_size: Count = 300
    heads: Count = 8
    encoder_layers: Count = 2
    decoder_layers: Count = 2
    dropout: Fraction = 0.1
    feature_dropout: Fraction = 0.0
    matching_start: bool = False

    auxiliary_losses: ClassVar[frozenset[str]] = frozenset({"decorrelation", "contrast"})

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(
                f"model.width ({self.width}) must be a multiple of model.heads ({self.heads})."
            )
        super().__post_init__()

    def setup(self) -> None:
        sizes = (self.width, self.heads, self.dropout)
        self.grid = _GridEmbedding(self.width, self.feature_dropout)
        start: Any = {"kernel_init": lambda *_: jnp.eye(self.width)} if self.matching_start else {}
        self.encoder = [AttentionBlock(*sizes, **start) for _ in range(self.encoder_layers)]
        self.projector_hidden = Dense(_MLP_FACTOR * self.width)
        self.projector = Dense(self.width, use_bias=False)  # Standardising would undo a bias.
        self.join, self.join_norm = Dense(self.width), nn.LayerNorm()
        self.embed = nn.Embed(
            self.vocabulary_size, self.embedding_size, embedding_init=nn.initializers.normal(1.0)
        )
        self.words, self.words_norm = Dense(self.width), nn.LayerNorm()
        self.decoder = [_DecoderLayer(*sizes) for _ in range(self.decoder_layers)]
        self.logits = Dense(self.vocabulary_size)
        self.drop = nn.Dropout(self.dropout)

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        x = tokens = self.grid(inputs.features, train=train)
        for layer in self.encoder:
            x, _ = layer(x, layer.project(x[:, ::-1]), _everything(), train=train)
        differences = tokens - x

        joined = self.join(jnp.concatenate([differences[:, 0], differences[:, 1]], axis=-1))
        memory = nn.relu(self.drop(self.join_norm(joined), not train))
        projected = [layer.cross_attention.project(memory) for layer in self.decoder]
        lengths = jnp.linalg.norm(differences, axis=-1).reshape(inputs.mask.shape)
        lengths /= lengths.max((1, 2, 3), keepdims=True) + 1e-6
        attention = {"before": lengths[:, 0], "after": lengths[:, 1]}
        return Encoding(_Memory(tokens, projected), attention)

    def init_cache(self, encoding: Encoding, count: int, length: int) -> list[KeysAndValues]:
        tokens = encoding.memory.tokens
        shape = (len(tokens), count, self.heads, length, self.width // self.heads)
        zeros = jnp.zeros(shape, tokens.dtype)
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
        memory: _Memory = encoding.memory
        positions = position + jnp.arange(tokens.shape[-1])
        words = self.embed(tokens) + sinusoids(positions, self.embedding_size)
        x = self.drop(self.words_norm(self.words(words.astype(memory.tokens.dtype))), not train)
        pasts = list(cache or [None] * self.decoder_layers)
        for index, layer in enumerate(self.decoder):
            x, pasts[index], states = layer(
                x, positions, pasts[index], memory.projected[index], train=train
            )
        return Decoded(self.logits(x), pasts, states)

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        hidden = nn.relu(self.projector_hidden(encoding.memory.tokens))
        return self.projector(self.drop(hidden, not self.has_rng("dropout")))

    def sides(self, encoding: Encoding, decoded: Decoded, captions: jax.Array) -> tuple[Any, Any]:
        """The last layer's mean states on the first caption, before and after it sees the pair."""
        is_token = captions[:, 0, :, None] != PAD
        states = decoded.attention
        return states["text"][:, 0].mean(1, where=is_token), states["seen"][:, 0].mean(
            1, where=is_token
        )

    @staticmethod
    def similarity(own: Any, others: Any) -> jax.Array:
        return own @ others.T / _TEMPERATURE


class _GridEmbedding(nn.Module):
    """Projects the features, and adds a learned code of the column and one of the row."""

    width: int
    feature_dropout: float

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        """Maps `[B, 2, H, W, C]` to `[B, 2, N, D]`."""
        rows, columns = features.shape[2:4]
        x = drop_channels(features, self.feature_dropout, train=train)
        start, half = nn.initializers.xavier_uniform(), self.width // 2
        of_column = self.param("columns", start, (columns, half))
        of_row = self.param("rows", start, (rows, self.width - half))
        codes = [jnp.tile(of_column, (rows, 1)), jnp.repeat(of_row, columns, axis=0)]
        x = Dense(self.width, name="projection")(jax.lax.collapse(x, 2, 4))
        return x + jnp.concatenate(codes, axis=-1)


class _DecoderLayer(nn.Module):
    """A post-LN decoder layer that also returns the two states that CCR compares."""

    width: int
    heads: int
    dropout: float

    def setup(self) -> None:
        self.self_attention = AttentionBlock(self.width, self.heads, self.dropout)
        self.cross_attention = AttentionBlock(self.width, self.heads, self.dropout)
        self.feed_forward = FeedForwardBlock(_MLP_FACTOR * self.width, self.dropout, self.dropout)

    def __call__(
        self,
        x: jax.Array,
        positions: jax.Array,
        past: KeysAndValues | None,
        memory: KeysAndValues,
        *,
        train: bool,
    ) -> tuple[jax.Array, KeysAndValues, dict[str, jax.Array]]:
        text, said = attend_to_past(self.self_attention, x, positions, past, train=train)
        queries = jax.lax.collapse(text, 1, 3)
        seen = self.cross_attention(queries, memory, _everything(), train=train)[0].reshape(x.shape)
        return self.feed_forward(seen, train=train), said, {"text": text, "seen": seen}


def _everything() -> jax.Array:
    """The mask of an attention that may read every position."""
    return jnp.ones((1, 1), bool)
