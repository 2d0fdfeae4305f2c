"""Features on disk: float16 `.npy` shards, read through memory maps.

Groups and resumption read images at random, and only a memory map does that fast
enough to feed an accelerator.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from jaxcap.cache import fingerprint
from jaxcap.features.backbone import Backbone
from jaxcap.features.grids import Features
from jaxcap.files import replacing
from jaxcap.progress import progress_bar

ROWS_PER_SHARD = 1024


class FeatureShards:
    """An array `[rows, H, W, C]` that lies in several files."""

    def __init__(self, folder: Path):
        self._shards = [np.load(file, mmap_mode="r") for file in sorted(folder.glob("[0-9]*.npy"))]
        self.grid_shape: tuple[int, ...] = self._shards[0].shape[1:]

    def __len__(self) -> int:
        return sum(map(len, self._shards))

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        """The grids at an integer array of any shape."""
        grids = np.empty((rows.size, *self.grid_shape), np.float16)
        for place, row in enumerate(rows.ravel().tolist()):
            shard, offset = divmod(row, len(self._shards[0]))
            grids[place] = self._shards[shard][offset]
        return grids.reshape(*rows.shape, *self.grid_shape)

    def take(self, rows: np.ndarray) -> Features:
        return Features.whole(self[rows])

    def blocks(self, size: int = 64) -> Iterator[np.ndarray]:
        """All grids in order, a few at a time."""
        for shard in self._shards:
            for start in range(0, len(shard), size):
                yield shard[start : start + size]


def write_shards(folder: Path, images: Sequence[Path], backbone: Backbone) -> None:
    """Extracts the features of `images`, keeping the shards that an earlier try completed.

    A shard is named after its images' stamps, so mending one image costs only its own shard.
    """
    shards = {}
    for number, start in enumerate(range(0, len(images), ROWS_PER_SHARD)):
        paths = images[start : start + ROWS_PER_SHARD]
        shards[folder / f"{number:05d}-{fingerprint(stamps(paths))}.npy"] = paths
    for stale in set(folder.glob("*.npy")) - set(shards):
        stale.unlink()

    done = sum(len(paths) for file, paths in shards.items() if file.exists())
    with progress_bar("Extracting features", len(images), "image", initial=done) as bar:
        for file, paths in shards.items():
            if file.exists():
                continue
            batches = []
            for features in backbone.extract(paths):
                batches.append(features)
                bar.update(len(features))
            with replacing(file) as temporary:
                np.save(temporary, np.concatenate(batches))


def stamps(images: Sequence[Path]) -> list[tuple[int, int]]:
    """Each file's size and time of change, which stand in for its content."""
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, images)]
