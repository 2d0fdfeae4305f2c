"""What the trainer and the decoders know of a model.

Shapes: B examples, I images in each, H×W positions, C channels; K captions of each
example, T tokens, V words.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
from flax import struct


class Inputs(struct.PyTreeNode):
    """Standardised features. Each run of `group_size` examples is one group of similar images."""

    features: jax.Array  # [B, I, H, W, C]
    mask: jax.Array  # [B, I, H, W], False on padding.
    group_size: int = struct.field(pytree_node=False, default=1)


class Encoding(struct.PyTreeNode):
    """What a captioner saw. Every array has B first, so that examples can be picked out."""

    memory: Any
    attention: dict[str, jax.Array]


class Decoded(struct.PyTreeNode):
    logits: jax.Array  # [B, K, T, V], of the token after each one given.
    cache: Any
    attention: dict[str, jax.Array]  # Each [B, K, T, ...].


class Captioner(nn.Module):
    """Encodes an example once, then decodes any number of captions from that encoding."""

    vocabulary_size: int

    images_per_example: ClassVar[int]
    # The keys of the config's `loss` section whose terms this captioner can feed.
    auxiliary_losses: ClassVar[frozenset[str]] = frozenset()

    @property
    def uses_groups(self) -> bool:
        """Whether an example's caption depends on the rest of its group."""
        return False

    def encode(self, inputs: Inputs, *, train: bool = False) -> Encoding:
        raise NotImplementedError

    def init_cache(self, encoding: Encoding, count: int, length: int) -> Any:
        """The state before the first of `length` tokens, as arrays `[B, count, ...]`."""
        raise NotImplementedError

    def decode(
        self,
        encoding: Encoding,
        tokens: jax.Array,
        cache: Any = None,
        position: jax.Array | int = 0,
        *,
        train: bool = False,
    ) -> Decoded:
        """Reads `tokens [B, K, T]`: whole captions, or with a cache the part from `position` on."""
        raise NotImplementedError

    def loss_inputs(self, loss: str, encoding: Encoding, captions: jax.Array) -> Any:
        """What one of `auxiliary_losses` needs besides logits, given references `[B, K, T]`.

        cycle: x̃_aft and x_aft, each `[B, D]`.
        sparsity: the gates, `[B, 2, H, W]`.
        memory_classification: the logits of the distinctive words, `[B, V]`.
        distinctive_words: nothing.
        """
        return None

    @nn.nowrap
    def constrain(self, params: Any) -> Any:
        """Moves parameters back into their allowed range after an update."""
        return params
