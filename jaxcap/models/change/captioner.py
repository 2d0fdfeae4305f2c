"""The kinds of change captioner. The usual one joins any encoder to the speaker and the cycle.

Shapes: B pairs, H×W = N positions, C feature channels, D model width, M vectors.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from jaxcap.base.ranges import Count, Fraction
from jaxcap.models.captioner import Captioner, Decoded, Encoding, Inputs
from jaxcap.models.change.cycle import CycleConsistency
from jaxcap.models.change.speaker import Speaker, SpeakerState
from jaxcap.text.vocabulary import END, PAD


class Change(struct.PyTreeNode):
    vectors: jax.Array  # [B, M, D], which the speaker attends over.
    before: jax.Array  # [B, D], which the cycle module combines with the caption...
    after: jax.Array  # [B, D], ...to predict this.
    gates: jax.Array  # [B, 2, H, W], the attention over the two images.


class ChangeEncoder(nn.Module):
    def __call__(self, before: jax.Array, after: jax.Array, *, train: bool = False) -> Change:
        """Compares two grids of standardised features, each `[B, H, W, C]`."""
        raise NotImplementedError


class ChangeCaptioner(Captioner):
    """Its encoding's memory is the encoder's `Change`. Grids are whole, so it reads no mask."""

    encoder: ChangeEncoder
    width: Count = 512
    embedding_size: Count = 300
    dropout: Fraction = 0.0
    embedding_relu: bool = False

    images_per_example: ClassVar[int] = 2
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset({"cycle", "sparsity"})

    def setup(self) -> None:
        self.speaker = Speaker(
            self.vocabulary_size, self.width, self.embedding_size, self.dropout, self.embedding_relu
        )
        self.cycle = CycleConsistency()

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        change = self.encoder(inputs.features[:, 0], inputs.features[:, 1], train=train)
        return Encoding(change, {"before": change.gates[:, 0], "after": change.gates[:, 1]})

    def init_cache(self, encoding: Encoding, count: int, length: int) -> SpeakerState:
        vectors = encoding.memory.vectors
        # An encoder's vectors may be narrower than the speaker's weights.
        weights = jax.tree.leaves(self.speaker.variables.get("params", {}).get("total", {}))
        return self.speaker.start_state(len(vectors), count, jnp.result_type(vectors, *weights))

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        return self.speaker(encoding.memory.vectors, tokens, cache, train=train)

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        if loss == "cycle":
            predicted, _ = self.predict_after(encoding, captions[:, 0])
            return predicted, encoding.memory.after
        return encoding.memory.gates

    def predict_after(self, encoding: Encoding, caption: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The cycle module's x̃_aft and word weights, for one caption `[B, T]` of each pair."""
        is_word = (caption != PAD) & (caption != END)
        before = encoding.memory.before
        return self.cycle(before, self.speaker.embed(caption).astype(before.dtype), is_word)


class ContrastiveCaptioner(Captioner):
    """Each pair has two sides, which should resemble each other more than those of other pairs.

    For `loss.decorrelation`, `loss_inputs` returns the two images' vectors, `[B, 2, N, D]`.
    """

    images_per_example: ClassVar[int] = 2

    def sides(self, encoding: Encoding, decoded: Decoded, captions: jax.Array) -> tuple[Any, Any]:
        """Two trees of arrays `[B, ...]`, given the references `[B, K, T]` and their decoding."""
        raise NotImplementedError

    @staticmethod
    def similarity(own: Any, others: Any) -> jax.Array:
        """The logits `[B, J]` of one side of B pairs against the other side of J."""
        raise NotImplementedError
