"""Searching for the most similar vectors, in blocks, so that no all-pairs matrix is held."""

import numpy as np

_SIMILARITIES_PER_BLOCK = 2**24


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

    Returns fewer columns if there are fewer items.

    Args:
      keys: `[M, D]`, those of one item after the other. An item matches as its best key does.
      keys_per_item: At least one for each item. By default every key is an item.
      skip_own: Whether to keep query i from finding item i.
    """
    sizes = np.ones(len(keys), int) if keys_per_item is None else keys_per_item
    firsts, count = np.cumsum(sizes) - sizes, min(count, len(sizes) - skip_own)
    # Each item's first key, then each one's second, and so on: whole matrices reduce fastest.
    holders = [np.flatnonzero(sizes > rank) for rank in range(sizes.max())]
    layers = [keys[firsts[items] + rank].T for rank, items in enumerate(holders)]

    matches = np.empty((len(queries), count), np.int32)
    block_size = max(1, _SIMILARITIES_PER_BLOCK // len(sizes))
    for start in range(0, len(queries), block_size):
        block = slice(start, start + block_size)
        negated = -queries[block]
        distances = negated @ layers[0]
        for items, layer in zip(holders[1:], layers[1:], strict=True):
            columns = slice(None) if len(items) == len(sizes) else items
            distances[:, columns] = np.minimum(distances[:, columns], negated @ layer)
        if skip_own:
            np.fill_diagonal(distances[:, block], np.inf)
        best = np.argpartition(distances, max(count - 1, 0), axis=1)[:, :count]
        order = np.take_along_axis(distances, best, axis=1).argsort(axis=1, kind="stable")
        matches[block] = np.take_along_axis(best, order, axis=1)
    return matches
