"""Groups of similar images (GdisCap, §3.1)."""

import numpy as np

# How far down its list of neighbours an image may look for ones that are still free.
CANDIDATES = 512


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
