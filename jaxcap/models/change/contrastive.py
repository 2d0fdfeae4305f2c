"""What `loss.contrast` and `loss.decorrelation` know of a change captioner."""

from typing import Any, ClassVar

import jax

from jaxcap.models.captioner import Captioner, Decoded, Encoding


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
