"""The M² Transformer, with GdisCap as a switch.

Cornia et al., "Meshed-Memory Transformer for Image Captioning", CVPR 2020.

Shapes: B photos, L levels (the encoder layers' outputs), N regions, M memory slots, D width,
Q queries.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcap.base.ranges import Count
from jaxcap.models.captioner import Encoding, Inputs
from jaxcap.models.image.blocks import KeysAndValues, sinusoids, split_heads
from jaxcap.models.image.captioner import Memory, RegionCaptioner, weigh_in_groups
from jaxcap.models.image.gdiscap import GroupMemoryAttention
from jaxcap.models.image.layers import DecoderLayer, EncoderLayer
from jaxcap.models.layers import Dense

_EPSILON = 1e-5  # Of the authors' layer norms.


class MeshedMemoryCaptioner(RegionCaptioner):
    """An encoder with learned memory slots, and a decoder that reads all of its layers.

    With `group_attention`, each level is weighted with an ω and b of its own on its way to the
    decoder. The attention that is returned, and the classifier's memory, are means over levels.
    """

    encoder_layers: Count = 3
    memory_slots: Count = 40

    def setup(self) -> None:
        super().setup()
        sizes = (self.width, self.heads, self.mlp_width, self.dropout, self.dropout, _EPSILON)
        levels = self.encoder_layers
        self.projection_norm = nn.LayerNorm(_EPSILON)
        self.encoder = [_MemoryLayer(*sizes, self.memory_slots) for _ in range(levels)]
        self.group_memory_attention = [GroupMemoryAttention() for _ in range(levels)]
        self.decoder = [_MeshedLayer(*sizes, levels) for _ in range(self.decoder_layers)]
        self.logits = Dense(self.vocabulary_size, use_bias=False)

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        x, mask = self.embed_regions(inputs, train=train)
        outputs: list[tuple[jax.Array, dict[str, jax.Array]]] = []
        for layer, module in zip(self.encoder, self.group_memory_attention, strict=True):
            x = layer(x, mask, train=train)
            if self.group_attention:
                outputs.append(weigh_in_groups(module, x, mask, inputs.group_size))
            else:
                outputs.append((x, {}))

        levels, attention = jax.tree.map(lambda *each: jnp.stack(each, axis=1), *outputs)
        projected = [layer.cross_attention.project(levels) for layer in self.decoder]
        attention = {name: values.mean(1) for name, values in attention.items()}
        return Encoding(Memory(levels.mean(1), mask, projected), attention)

    def embed_tokens(self, tokens: jax.Array, positions: jax.Array, *, train: bool) -> jax.Array:
        return self.embed(tokens) + sinusoids(positions + 1, self.width)


class _MemoryLayer(EncoderLayer):
    """Regions attend to each other and to slots, which hold what all photos have in common."""

    slots: int = 40

    def setup(self) -> None:
        super().setup()
        self.key_slots = self._slots("key_slots", self.width // self.heads)
        self.value_slots = self._slots("value_slots", self.slots)

    def source(self, x: jax.Array, mask: jax.Array) -> tuple[KeysAndValues, jax.Array]:
        def append(regions: jax.Array, slots: jax.Array) -> jax.Array:
            return jnp.concatenate([regions, jnp.broadcast_to(slots, (len(x), *slots.shape))], 2)

        keys, values = self.self_attention.project(x)
        source = KeysAndValues(append(keys, self.key_slots), append(values, self.value_slots))
        return source, jnp.pad(mask, ((0, 0), (0, self.slots)), constant_values=True)

    def _slots(self, name: str, size: int) -> jax.Array:
        """Slots of variance 1 / `size`. They are stored smaller, so that Adam moves them faster."""
        stored = self.param(name, nn.initializers.normal(1 / size), (self.slots, self.width))
        return split_heads(size**0.5 * stored, self.heads)


class _MeshedLayer(DecoderLayer):
    """Reads every level with the same attention weights, and gates what each one gives."""

    levels: int = 3

    def setup(self) -> None:
        super().setup()
        self.gate = [Dense(self.width) for _ in range(self.levels)]

    def read(
        self, queries: jax.Array, memory: KeysAndValues, mask: jax.Array, *, train: bool
    ) -> tuple[jax.Array, jax.Array]:
        # The queries are projected once, and broadcast over the levels: [B, L, Q, D].
        read, weights = self.cross_attention(queries[:, None], memory, mask[:, None], train=train)
        gated = (
            nn.sigmoid(gate(jnp.concatenate([queries, level], axis=-1))) * level
            for gate, level in zip(self.gate, jnp.unstack(read, axis=1), strict=True)
        )
        return sum(gated) / self.levels**0.5, weights.mean(1)
