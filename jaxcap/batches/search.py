"""Searching for the most similar vectors on the devices, in blocks, with no all-pairs matrix."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxcap.devices import parallel
from jaxcap.devices.precision import in_full_float32

_SIMILARITIES_PER_BLOCK = 2**24
_FEWEST_QUERIES = 128  # On each device. With fewer, reading the keys takes most of the time.


def nearest_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    """For each of `vectors [N, C]`, the `count` others with the highest cosine, nearest first."""
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return best_matches(directions, directions, count, skip_own=True)


def best_matches(
    queries: np.ndarray,
    keys: np.ndarray,
    count: int,
    *,
    keys_per_item: np.ndarray | None = None,
    skip_own: bool = False,
) -> np.ndarray:
    """For each of `queries [N, D]`, the `count` items with the highest dot product, best first.

    Returns fewer columns if there are fewer items. Of items that tie, the earlier comes first.

    Args:
      keys: `[M, D]`, those of one item after the other. An item matches as its best key does.
      keys_per_item: At least one for each item. By default every key is an item.
      skip_own: Whether to keep query i from finding item i.
    """
    sizes = np.ones(len(keys), int) if keys_per_item is None else keys_per_item
    count = min(count, len(sizes) - skip_own)
    matches = np.empty((len(queries), count), np.int32)
    if not count:
        return matches
    devices, ends = parallel.device_count(), np.cumsum(sizes, dtype=np.int32)
    search = _search_in_parallel(count, int(sizes.max()), devices)
    items = parallel.replicate((keys, (ends - sizes).astype(np.int32), ends - 1), devices)
    block = devices * max(_SIMILARITIES_PER_BLOCK // len(keys), _FEWEST_QUERIES)
    for places, real in parallel.even_batches(len(queries), block, devices):
        own = places if skip_own else np.full_like(places, -1)
        matches[places[:real]] = search(items, (queries[places], own))[:real]
    return matches


@functools.cache
def _search_in_parallel(count: int, most_keys: int, devices: int) -> Callable:
    @in_full_float32
    def search(items: Any, block: tuple[jax.Array, jax.Array]) -> jax.Array:
        (keys, firsts, lasts), (queries, own) = items, block
        by_key = keys @ queries.T

        def with_next_key(rank: int, best: jax.Array) -> jax.Array:
            return jnp.maximum(best, by_key[jnp.minimum(firsts + rank, lasts)])

        by_item = jax.lax.fori_loop(1, most_keys, with_next_key, by_key[firsts]).T
        is_own = own[:, None] == jnp.arange(len(firsts))
        return jax.lax.top_k(jnp.where(is_own, -jnp.inf, by_item), count)[1]

    return parallel.map_in_parallel(search, devices)
