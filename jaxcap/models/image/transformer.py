"""The Transformer captioner that GdisCap builds on (its §3.2.1), with GdisCap as a switch."""

import flax.linen as nn
import jax

from jaxcap.models.captioner import Encoding, Inputs
from jaxcap.models.image.blocks import sinusoids
from jaxcap.models.image.captioner import Memory, RegionCaptioner, weigh_in_groups
from jaxcap.models.image.gdiscap import GroupMemoryAttention
from jaxcap.models.image.layers import DecoderLayer, EncoderLayer
from jaxcap.models.layers import Dense


class TransformerCaptioner(RegionCaptioner):
    """A post-LN encoder and decoder. With `group_attention`, it is GdisCap's model."""

    def setup(self) -> None:
        super().setup()
        sizes = (self.width, self.heads, self.mlp_width, self.dropout)
        self.projection_norm = nn.LayerNorm()
        self.encoder = [EncoderLayer(*sizes) for _ in range(self.encoder_layers)]
        self.group_memory_attention = GroupMemoryAttention()
        self.decoder = [DecoderLayer(*sizes) for _ in range(self.decoder_layers)]
        self.logits = Dense(self.vocabulary_size)

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        x, mask = self.embed_regions(inputs, train=train)
        for layer in self.encoder:
            x = layer(x, mask, train=train)

        attention: dict[str, jax.Array] = {}
        if self.group_attention:
            x, attention = weigh_in_groups(self.group_memory_attention, x, mask, inputs.group_size)
        projected = [layer.cross_attention.project(x) for layer in self.decoder]
        return Encoding(Memory(x, mask, projected), attention)

    def embed_tokens(self, tokens: jax.Array, positions: jax.Array, *, train: bool) -> jax.Array:
        return self.drop(self.embed(tokens) + sinusoids(positions, self.width), not train)
