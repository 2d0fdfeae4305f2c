"""Features on disk: float16 `.npy` shards, read through memory maps.

Groups and resumption read images at random, and only a memory map does that fast
enough to feed an accelerator.

NNNNN-key.npy    grids [images, H, W, C], or the regions of one image after another [regions, 1, C]
NNNNN-key.npz    for regions: each image's `counts`, and any `boxes`
NNNNN-key.json   the images that were left out, if any, and why
"""

import bisect
import functools
import itertools
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from jaxcap.base.cache import check_disk_space, discard, fingerprint
from jaxcap.base.errors import InputError
from jaxcap.base.files import read_json, replacing, write_json
from jaxcap.base.progress import progress_bar
from jaxcap.features.array_file import appending, read_pieces
from jaxcap.features.grids import Features
from jaxcap.features.precomputed import is_precomputed
from jaxcap.features.source import Entry, FeatureSource, contents_of, for_each

ROWS_PER_SHARD = 1024


class FeatureShards:
    """An array `[rows, H, W, C]` that lies in several files. H is the most that any image has."""

    def __init__(self, folder: Path):
        shards = map(_Shard, sorted(folder.glob("[0-9]*.npy")))
        self._shards = [shard for shard in shards if len(shard.heights)]
        self._starts = [0, *itertools.accumulate(len(shard.heights) for shard in self._shards)]
        self._height = max(int(shard.heights.max()) for shard in self._shards)
        self._has_boxes = all(shard.has_boxes for shard in self._shards)

    def __len__(self) -> int:
        return self._starts[-1]

    def take(self, rows: np.ndarray) -> Features:
        images = []
        for row in rows.ravel().tolist():
            number = bisect.bisect_right(self._starts, row) - 1
            images.append(self._shards[number].image(row - self._starts[number], self._has_boxes))
        stacked = Features.stack(images, self._height)
        return Features(*(x if x is None else x.reshape(rows.shape + x.shape[1:]) for x in stacked))

    def images(self) -> Iterator[np.ndarray]:
        """Each image's values `[H, W, C]` in order, without padding, and in little memory."""
        for shard in self._shards:
            yield from shard.images()


class _Shard:
    def __init__(self, file: Path):
        self._file, self._regions_file = file, file.with_suffix(".npz")
        self._values = np.load(file, mmap_mode="r")
        self._has_regions, self.has_boxes = self._values.ndim == 3, False
        if self._has_regions:
            with np.load(self._regions_file) as regions:
                self.heights, self.has_boxes = regions["counts"], "boxes" in regions
        else:
            self.heights = np.full(len(self._values), self._values.shape[1])
        self._ends = np.cumsum(self.heights)

    def image(self, row: int, with_boxes: bool) -> Features:
        if not self._has_regions:
            return Features.whole(self._values[row])
        own = slice(self._ends[row] - self.heights[row], self._ends[row])
        boxes = self._boxes[own] if with_boxes else None
        return Features.whole(self._values[own])._replace(boxes=boxes)

    def images(self) -> Iterator[np.ndarray]:
        if self._has_regions:
            return read_pieces(self._file, self.heights.tolist())
        return (grid for (grid,) in read_pieces(self._file, [1] * len(self.heights)))

    @functools.cached_property
    def _boxes(self) -> np.ndarray:
        with np.load(self._regions_file) as regions:
            return regions["boxes"]


def write_shards(
    folder: Path, entries: Sequence[Entry], source: FeatureSource, *, skip_broken: bool = False
) -> dict[int, str]:
    """Stores the features of `entries`, keeping the shards that an earlier try completed.

    A shard is named after its images' contents, so mending one image costs only its own shard.

    Returns:
      With `skip_broken`, the fault of each entry that was left out, by its place.
    """
    shards, contents = {}, contents_of(entries)
    for number, start in enumerate(range(0, len(entries), ROWS_PER_SHARD)):
        rows = slice(start, start + ROWS_PER_SHARD)
        name = f"{number:05d}-{fingerprint([source.variant, contents[rows]])}.npy"
        shards[folder / name] = entries[rows]
    for file in list(folder.glob("*")):
        if file.with_suffix(".npy") not in shards:
            file.unlink()

    lacking = {file: own for file, own in shards.items() if not _is_stored(file)}
    to_read = list(itertools.chain(*lacking.values()))
    means = 4 * source.shape[-1] * len(entries)  # Which are stored next.
    check_disk_space(folder, len(to_read) * source.typical_bytes(to_read) + means)
    if not skip_broken:
        # Refuses a file that is too large or no image at all, before hours go into the others.
        for_each(lambda entry: entry.glance and entry.glance(), to_read, "Opening images")
    work = "Importing features" if is_precomputed(source.recipe) else "Extracting features"
    with progress_bar(work, len(entries), "image", initial=len(entries) - len(to_read)) as bar:
        for file, own in lacking.items():
            _write_shard(file, own, source, skip_broken, bar)
    return {
        number * ROWS_PER_SHARD + int(place): fault
        for number, file in enumerate(shards)
        if file.with_suffix(".json").exists()
        for place, fault in read_json(file.with_suffix(".json")).items()
    }


def _is_stored(file: Path) -> bool:
    if not file.exists():
        return False
    try:
        _Shard(file)
        if file.with_suffix(".json").exists():
            read_json(file.with_suffix(".json"))
    except FileNotFoundError:
        return False
    except (EOFError, ValueError, zipfile.BadZipFile):
        discard(file)
        return False
    return True


def _write_shard(
    file: Path, entries: Sequence[Entry], source: FeatureSource, skip_broken: bool, bar: tqdm
) -> None:
    """The `.npy` file appears last, and so vouches for those beside it."""
    height, width, channels = source.shape
    row_shape = (width, channels) if height is None else (height, width, channels)
    counts, boxes, faults = [], [], {}
    with appending(file, row_shape, np.float16) as append:
        for place, image in enumerate(source.read(entries)):
            if isinstance(image, Features):
                append(image.values)
                counts.append(len(image.values))
                boxes.append(image.boxes)
            elif skip_broken:
                faults[place] = str(image).encode(errors="backslashreplace").decode()
            else:
                raise InputError(
                    f"{image} Or set data.skip_broken=true to leave such examples out."
                )
            bar.update()
        if height is None:
            regions = {"counts": np.array(counts, np.int64)}
            if boxes and all(own is not None for own in boxes):
                regions["boxes"] = np.concatenate(boxes)
            with replacing(file.with_suffix(".npz")) as temporary:
                np.savez(temporary, **regions)  # type: ignore[arg-type]
        file.with_suffix(".json").unlink(missing_ok=True)
        if faults:
            write_json(file.with_suffix(".json"), faults)
