"""The prepared dataset: examples in TFDS, with each image's features stored once beside them.

prepared.json     format version, splits and how the features were made
examples/         the TFDS dataset
features/         float16 shards
pooled.npy        each image's mean feature, by which similar images are found
contents.json     the digest of each image, or of its precomputed features
statistics.json   the features' mean and scale over the training images
"""

import copy
import functools
import itertools
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxcap.base.files import check_format_version, exists, read_json, write_json
from jaxcap.base.progress import progress_bar
from jaxcap.datasets import Dataset
from jaxcap.features.array_file import appending
from jaxcap.features.grids import Features
from jaxcap.features.shards import FeatureShards, write_shards
from jaxcap.features.source import Entry, FeatureSource
from jaxcap.features.split import Split
from jaxcap.features.statistics import FeatureStatistics

FORMAT_VERSION = 2  # Adds regions. Grids are still stored as, and called, version 1.
MANIFEST = "prepared.json"
CONTENTS = "contents.json"


class PreparedDataset:
    def __init__(self, folder: Path):
        self.folder = folder
        self.manifest = read_json(folder / MANIFEST)
        check_format_version(self.manifest, FORMAT_VERSION, folder / MANIFEST)
        self.features = FeatureShards(folder / "features")
        # Each image's mean feature, as a grid of one cell.
        self.pooled = Features.whole(np.load(folder / "pooled.npy", mmap_mode="r")[:, None, None])
        self.statistics = FeatureStatistics.load(folder / "statistics.json")
        self._source: Dataset | None = None  # If it is divided otherwise than the records.

    @functools.cached_property
    def contents(self) -> dict[str, str]:
        return read_contents(self.folder)

    def divided_as(self, source: Dataset) -> "PreparedDataset":
        """The same examples and features, in the splits and the order of `source`."""
        if source.fingerprint() == self.manifest["annotations"]:
            return self
        divided = copy.copy(self)
        divided.manifest = self.manifest | _of_examples(source)
        divided._source, divided.contents = source, dict(source.contents)
        return divided

    @property
    def scorable_splits(self) -> list[str]:
        """The held-out splits that have references."""
        splits = self.manifest["splits"]
        return [name for name in ("val", "test") if splits.get(name, {}).get("captions")]

    def split(self, name: str) -> Split:
        from jaxcap.features.records import read_records  # Imports TensorFlow.

        if self._source:
            rows_of = {
                example.id: rows
                for stored in read_json(self.folder / MANIFEST)["splits"]
                for example, rows in zip(*read_records(self.folder, stored), strict=True)
            }
            examples = [example for example in self._source.examples if example.split == name]
            rows = np.array([rows_of[example.id] for example in examples])
        else:
            examples, rows = read_records(self.folder, name)
        pooled = self.pooled.values[rows[:, 0], 0, 0]
        return Split(name, examples, rows, self.statistics.standardise(pooled))

    def as_source(self) -> Dataset:
        """The examples that this was prepared from, split by split. Their images are absent."""
        splits = (self.split(name).examples for name in self.manifest["splits"])
        examples = tuple(itertools.chain(*splits))
        layout, is_drawn = self.manifest["source_format"], self.manifest.get("is_drawn", False)
        return Dataset(layout, self.folder, examples, self.contents, is_drawn)


def read_contents(folder: Path) -> dict[str, str]:
    """Empty for a prepared dataset that does not say what it was made from."""
    return read_json(folder / CONTENTS) if exists(folder / CONTENTS) else {}


def write_prepared(
    folder: Path, dataset: Dataset, entries: Sequence[Entry], source: FeatureSource
) -> None:
    """Writes a prepared dataset into `folder`, or finishes the one that was begun there."""
    write_shards(folder / "features", entries, source)

    row_of = {name: row for row, name in enumerate(dataset.image_names())}
    training = [e for e in dataset.examples if e.split == "train"] or dataset.examples
    rows = {row_of[name] for example in training for name in example.images}
    _write_means(folder, rows, channels=source.shape[-1])

    from jaxcap.features.records import write_records  # Imports TensorFlow.

    shutil.rmtree(folder / "examples", ignore_errors=True)
    write_records(folder, dataset.examples, row_of)
    write_json(folder / CONTENTS, dataset.contents)
    manifest = {
        "format_version": FORMAT_VERSION if source.shape[0] is None else 1,
        "source_format": dataset.format,
        **_of_examples(dataset),
        "backbone": source.origin,
        "preprocessing": source.recipe,
    }
    write_json(folder / MANIFEST, manifest)


def _of_examples(dataset: Dataset) -> dict[str, Any]:
    return {
        "annotations": dataset.fingerprint(),
        "contents": dataset.contents_fingerprint(),
        "splits": dataset.counts(),
        "is_drawn": dataset.is_drawn,
    }


def _write_means(folder: Path, training_rows: set[int], channels: int) -> None:
    """Pools every image and measures the training ones, in one pass over the shards."""
    for leftover in list(folder.glob(".*")):  # Of a write that was killed.
        leftover.unlink()
    features = FeatureShards(folder / "features")
    with (
        appending(folder / "pooled.npy", (channels,), np.float32) as append,
        progress_bar("Measuring features", len(features), "image", transient=True) as bar,
    ):

        def training_images() -> Iterator[np.ndarray]:
            for row, image in enumerate(features.images()):
                values = image.astype(np.float32)
                append(values.mean((0, 1)))
                bar.update()
                if row in training_rows:
                    yield values

        FeatureStatistics.measure(training_images()).save(folder / "statistics.json")
