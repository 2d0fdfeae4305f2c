"""What a train step receives."""

from typing import Any, NamedTuple


class Batch(NamedTuple):
    """NumPy or JAX arrays over B examples, in which the members of a group are adjacent."""

    features: Any  # [B, images, H, W, C] float16, as the backbone gave them.
    captions: Any  # [B, K, T] token ids, without the start token, and padded.
    word_sets: Any  # [B, V]: which words occur in any caption of the example.
    is_target: Any  # [B]: False for a photo that is present only as a neighbour.
