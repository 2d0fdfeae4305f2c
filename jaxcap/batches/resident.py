"""Training features that stay in an accelerator's memory, so that a step sends it only indices."""

import logging
from collections.abc import Callable

import jax
import numpy as np

from jaxcap.devices import parallel
from jaxcap.features.grids import Features, FeatureStore

logger = logging.getLogger(__name__)

_SHARE_OF_MEMORY = 0.6  # Of what is free on a device. The rest is for the step.
_STEP_BYTES = 6 * 2**30  # Left free in any case.
_BLOCK_BYTES = 2**28


def make_resident(store: FeatureStore, rows: np.ndarray) -> Callable[[np.ndarray], Features] | None:
    """Gives the features of examples, whose images are `rows [N, I]`. None if they do not fit."""
    images, places = np.unique(rows, return_inverse=True)
    image_bytes = sum(array.nbytes for array in jax.tree.leaves(store.take(images[:1])))
    if len(images) * image_bytes > room_on_device():
        return None
    logger.info("Keeping %.1f GB of features on each device.", len(images) * image_bytes / 1e9)
    size = max(_BLOCK_BYTES // image_bytes, 1)
    blocks = (store.take(images[start : start + size]) for start in range(0, len(images), size))
    pick = parallel.keep_on_devices(blocks, len(images), parallel.device_count())
    places = places.reshape(rows.shape).astype(np.int32)
    return lambda examples: pick(places[examples])


def room_on_device() -> float:
    """A processor reports none, and reads the memory map as fast as it would a copy."""
    memory = jax.local_devices()[0].memory_stats() or {}
    free = memory.get("bytes_limit", 0) - memory.get("bytes_in_use", 0)
    return min(_SHARE_OF_MEMORY * free, free - _STEP_BYTES)
