"""The limits on a caption's length, where a config leaves them to the data."""

import logging
from collections.abc import Sequence

from jaxcap.base.errors import InputError
from jaxcap.config import Config
from jaxcap.config.loading import with_values
from jaxcap.config.schema import MAX_CAPTION_LENGTH

logger = logging.getLogger(__name__)

_LEAST_ROOM = 4


def with_lengths(config: Config, lengths: Sequence[int]) -> Config:
    """Settles both limits, given the training captions' `lengths`, and says what they cut."""
    longest, limit = max(lengths, default=1), config.data.max_caption_length
    if limit is None and longest > MAX_CAPTION_LENGTH:
        raise InputError(
            f"A training caption has {longest:,} words, and the limit is {MAX_CAPTION_LENGTH}. "
            "Shorten it, or set data.max_caption_length to cut such captions."
        )
    limit = limit or max(longest, 1)
    if cut := sum(length > limit for length in lengths):
        logger.warning(
            "data.max_caption_length=%d cuts %s of %s training captions. The longest has %d words.",
            limit,
            f"{cut:,}",
            f"{len(lengths):,}",
            longest,
        )
    # A model may join the long start of one caption to the long end of another.
    kept = min(limit, longest)
    room = min(kept + max(kept // 4, _LEAST_ROOM), MAX_CAPTION_LENGTH)
    decoded = config.decode.max_length or room
    return with_values(config, {"data.max_caption_length": limit, "decode.max_length": decoded})
