"""What a train step receives."""

from typing import Any, NamedTuple

from jaxcap.features.grids import Features


class Batch(NamedTuple):
    """NumPy or JAX arrays over B examples, in which the members of a group are adjacent."""

    features: Features  # Of [B, images].
    captions: Any  # [B, K, T] token ids, without the start token, and padded.
    word_sets: Any  # [B, V]: which words occur in any caption of the example.
    is_target: Any  # [B]: False for a photo that is present only as a neighbour.
    examples: Any  # [B]: each one's place in the sampler's split.
    caption_weights: Any = None  # [B, K], unless all captions count alike.
