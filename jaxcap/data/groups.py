"""Groups of similar images (GdisCap, §3.1)."""

import numpy as np

# How far down its list of neighbours an image may look for ones that are still free.
CANDIDATES = 512
_SIMILARITIES_PER_BLOCK = 2**24


def nearest_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    """For each of `vectors [N, C]`, the `count` others with the highest cosine, nearest first.

    Returns fewer columns if there are fewer others. Never holds the N×N matrix.
    """
    count = min(count, len(vectors) - 1)
    directions = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    neighbours = np.empty((len(vectors), count), np.int32)
    block_size = max(1, _SIMILARITIES_PER_BLOCK // len(vectors))
    for start in range(0, len(vectors), block_size):
        block = slice(start, start + block_size)
        distances = -directions[block] @ directions.T
        np.fill_diagonal(distances[:, block], np.inf)
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        order = np.take_along_axis(distances, nearest, axis=1).argsort(axis=1, kind="stable")
        neighbours[block] = np.take_along_axis(nearest, order, axis=1)
    return neighbours


def draw_groups(
    neighbours: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One epoch's groups, in which every image is a target exactly once.

    A random image takes its nearest free neighbours, and all leave the pool. An image with
    too few free ones is the only target of a group with its nearest neighbours of all.

    Returns:
      The members `[groups, size]` in random order of groups, and which of them are targets.
    """
    free = np.ones(len(neighbours), bool)
    members, is_target = [], []
    for image in rng.permutation(len(neighbours)):
        if not free[image]:
            continue
        partners = neighbours[image][free[neighbours[image]]][: size - 1]
        is_leftover = len(partners) < size - 1
        if is_leftover:
            partners = neighbours[image, : size - 1]
        else:
            free[partners] = False
        free[image] = False
        members.append([image, *partners])
        is_target.append([True] + [not is_leftover] * (size - 1))
    # The last groups drawn are the least alike, and must not all fall into the same batches.
    order = rng.permutation(len(members))
    return np.array(members)[order], np.array(is_target)[order]
