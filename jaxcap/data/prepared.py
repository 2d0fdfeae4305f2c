"""The prepared dataset: examples in TFDS, with each image's features stored once beside them.

prepared.json     format version, splits and how the features were made
examples/         the TFDS dataset
features/         float16 shards
pooled.npy        each image's mean feature, by which similar images are found
statistics.json   the features' mean and scale over the training images
"""

import shutil
from pathlib import Path

import numpy as np

from jaxcap.data.records import read_records, write_records
from jaxcap.data.shards import FeatureShards, write_shards
from jaxcap.data.split import Split
from jaxcap.datasets import Dataset
from jaxcap.features.backbone import Backbone
from jaxcap.features.grids import Features
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.files import check_format_version, read_json, write_json

FORMAT_VERSION = 1
MANIFEST = "prepared.json"


class PreparedDataset:
    def __init__(self, folder: Path):
        self.folder = folder
        self.manifest = read_json(folder / MANIFEST)
        check_format_version(self.manifest, FORMAT_VERSION, folder / MANIFEST)
        self.features = FeatureShards(folder / "features")
        # Each image's mean feature, as a grid of one cell.
        self.pooled = Features.whole(np.load(folder / "pooled.npy", mmap_mode="r")[:, None, None])
        self.statistics = FeatureStatistics.load(folder / "statistics.json")

    @property
    def scorable_splits(self) -> list[str]:
        """The held-out splits that have references."""
        splits = self.manifest["splits"]
        return [name for name in ("val", "test") if splits.get(name, {}).get("captions")]

    def split(self, name: str) -> Split:
        examples, rows = read_records(self.folder, name)
        pooled = self.pooled.values[rows[:, 0], 0, 0]
        return Split(name, examples, rows, self.statistics.standardise(pooled))


def write_prepared(folder: Path, dataset: Dataset, backbone: Backbone) -> None:
    """Writes a prepared dataset into `folder`, or finishes the one that was begun there."""
    names = dataset.image_names()
    row_of = {name: row for row, name in enumerate(names)}
    write_shards(folder / "features", [dataset.folder / name for name in names], backbone)

    features = FeatureShards(folder / "features")
    pooled = [block.mean((1, 2), dtype=np.float32) for block in features.blocks()]
    np.save(folder / "pooled.npy", np.concatenate(pooled))
    training = [e for e in dataset.examples if e.split == "train"] or dataset.examples
    rows = np.unique([row_of[name] for example in training for name in example.images])
    blocks = (features[rows[start : start + 16]] for start in range(0, len(rows), 16))
    FeatureStatistics.measure(blocks).save(folder / "statistics.json")

    shutil.rmtree(folder / "examples", ignore_errors=True)
    write_records(folder, dataset.examples, row_of)
    manifest = {
        "format_version": FORMAT_VERSION,
        "source_format": dataset.format,
        "annotations": dataset.fingerprint(),
        "splits": dataset.counts(),
        "backbone": {"name": backbone.config.backbone, "revision": backbone.weights.revision},
        "preprocessing": backbone.recipe,
    }
    write_json(folder / MANIFEST, manifest)
