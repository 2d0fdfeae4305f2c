"""Times one epoch's groups at COCO's size, from a table of neighbours.

python experiments/benchmark_groups.py
"""

import resource
import time

import numpy as np

from jaxcap.batches.groups import CANDIDATES, draw_groups
from jaxcap.batches.search import nearest_neighbours

IMAGES = 113_287
GROUP_SIZE = 6

rng = np.random.default_rng(0)
vectors = rng.normal(size=(IMAGES, 16)).astype(np.float32)
start = time.perf_counter()
neighbours = nearest_neighbours(vectors, CANDIDATES)
searched = time.perf_counter()
members, is_target = draw_groups(neighbours, GROUP_SIZE, rng)
drawn = time.perf_counter()

print(f"Neighbours of {IMAGES:,} random vectors of width 16: {searched - start:.1f} s")
print(
    f"{len(members):,} groups, {(~is_target.all(1)).sum():,} of leftovers: {drawn - searched:.2f} s"
)
print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB")
