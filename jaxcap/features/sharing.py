"""`data.prepared`: a lasting copy of a prepared dataset, from which machines fill their caches.

prepared.json      format version, splits and how the features were made. It is written last.
shared.json        format version, the copy's name in a cache, each file's size, and settings
examples/          the TFDS dataset
features/          float16 shards, with each image once
pooled.npy         each image's mean feature, by which similar images are found
contents.json      the digest of each image, or of its precomputed features
statistics.json    the features' mean and scale over the training images
scenes-<key>.zip   generated scenes, which another processor might render a little differently
"""

import logging
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from jaxcap.base.cache import (
    Hold,
    allow_open_files,
    building,
    cache_folder,
    check_disk_space,
    discard,
    fingerprint,
    seal,
    size_of,
)
from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    PathLike,
    as_path,
    check_format_version,
    copy_file,
    copy_tree,
    exists,
    file_stamp,
    open_binary,
    read_json,
    remove_tree,
    replacing,
    write_json,
)
from jaxcap.base.progress import progress_bar
from jaxcap.datasets import Dataset, Example
from jaxcap.features import shards
from jaxcap.features.prepared import MANIFEST, STATISTICS, PreparedDataset
from jaxcap.features.shards import Shard, StoredFeatures
from jaxcap.features.statistics import FeatureStatistics
from jaxcap.features.store import Store

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
# A copy has the lowest version that holds it: 1 for grids, 2 for regions, 3 for masked grids.
_MANIFEST_VERSION = 3
_LISTING = "shared.json"
_CONTENTS = "contents.json"
_MEANS = "pooled.npy"


class SharedCopy:
    def __init__(self, path: PathLike):
        self.path = as_path(path)

    @property
    def is_complete(self) -> bool:
        return exists(self.path / MANIFEST)

    def read_manifest(self) -> dict[str, Any]:
        manifest = read_json(self.path / MANIFEST)
        check_format_version(manifest, _MANIFEST_VERSION, self.path / MANIFEST)
        return manifest

    def read_contents(self) -> dict[str, str]:
        """Empty for a copy that does not say what it was made from."""
        return read_json(self.path / _CONTENTS) if exists(self.path / _CONTENTS) else {}

    def check_can_store(self) -> None:
        """Refuses a folder that holds anything but a copy that was begun."""
        if not self.path.exists() or (self.path / _LISTING).exists() or self.is_complete:
            return
        if self.path.is_file() or any(not e.name.startswith(".") for e in self.path.iterdir()):
            raise InputError(
                f"{self.path} is in use and is not a prepared dataset. "
                "Set data.prepared to a new folder."
            )

    def store(
        self, dataset: PreparedDataset, settings: dict[str, Any], scenes: Path | None
    ) -> None:
        """`settings` are the config keys that shaped it, and that its manifest does not show."""
        logger.info("Storing the prepared dataset in %s", self.path)
        from jaxcap.features.records import write_records  # Imports TensorFlow.

        if self.is_complete:  # Another writer has finished meanwhile.
            return
        listing = {"format_version": FORMAT_VERSION, "key": uuid.uuid4().hex[:16]}
        if not exists(self.path / _LISTING):  # Another writer's may already list its files.
            write_json(self.path / _LISTING, listing)  # Marks the folder as a copy that was begun.
        sizes, version = self._store_features(dataset)
        with tempfile.TemporaryDirectory(dir=dataset.folder) as name:
            if scenes:
                with zipfile.ZipFile(packed := Path(name, "scenes.zip"), "w") as archive:
                    for file in _names(scenes):
                        archive.write(scenes / file, file)
                copy_file(packed, self._archive_of(scenes))
            folder, manifest = Path(name, "copy"), Path(name, MANIFEST)
            write_json(manifest, dataset.manifest | {"format_version": version})
            write_json(folder / _CONTENTS, dataset.contents)
            dataset.statistics.save(folder / STATISTICS)
            np.save(folder / _MEANS, dataset.features.means(range(len(dataset.features))))
            write_records(folder, dataset.source.examples, dataset.rows)
            copy_tree(folder, self.path)
            sizes |= {file: size_of(folder / file) for file in _names(folder)}
            sizes[MANIFEST] = size_of(manifest)
            write_json(self.path / _LISTING, listing | {"files": sizes, "settings": settings})
            copy_file(manifest, self.path / MANIFEST)

    def _store_features(self, dataset: PreparedDataset) -> tuple[dict[str, int | None], int]:
        """Returns the files' sizes, and the format version that they need."""
        features, sizes, version = dataset.features, {}, 1
        with progress_bar("Storing", len(features), "image") as bar:
            for number, start in enumerate(range(0, len(features), shards.ROWS_PER_SHARD)):
                rows = range(len(features))[start : start + shards.ROWS_PER_SHARD]
                name = f"features/{number:05d}"
                with replacing(self.path / f"{name}.npy") as file, file.open("wb") as stream:
                    index = shards.write_values(stream, features.images(rows), features.shape)
                    sizes[f"{name}.npy"] = size_of(file)
                del index["means"]
                if index:
                    version = 3 if "masks" in index else 2
                    with replacing(self.path / f"{name}.npz") as file:
                        np.savez(file, **index)
                        sizes[f"{name}.npz"] = size_of(file)
                bar.update(len(rows))
        return sizes, version

    def check_settings(self, settings: dict[str, Any]) -> None:
        file = self.path / _LISTING
        stored = self._read_listing(file).get("settings", {}) if file.exists() else settings
        for key, value in settings.items():
            if stored.get(key) != value:
                raise InputError(
                    f"{self.path} was prepared with {key}={stored.get(key)}, and here it is "
                    f"{value}. Set data.prepared to a new folder."
                )

    def fetch(self) -> PreparedDataset:
        """The dataset in this machine's cache. An interrupted copy goes on where it stopped."""
        from jaxcap.features.records import read_records  # Imports TensorFlow.

        (key, sizes), manifest = self._key_and_sizes(), self.read_manifest()
        contents, folder = self.read_contents(), cache_folder() / "prepared" / key
        if places := _in_store(manifest, contents):
            sizes = {n: s for n, s in sizes.items() if not n.startswith(("features/", _MEANS))}
        with building(folder):
            self._fetch_files(sizes, folder)
            features = StoredFeatures(places or _in_shards(folder))
            hold = Hold(folder)
        examples: list[Example] = []
        rows: dict[str, list[int]] = {}
        for split in manifest["splits"]:
            own, own_rows = read_records(folder, split)
            examples += own
            rows |= zip((example.id for example in own), own_rows.tolist(), strict=True)
        layout, is_drawn = manifest["source_format"], manifest.get("is_drawn", False)
        source = Dataset(layout, folder, tuple(examples), contents, is_drawn)  # Without images.
        statistics = FeatureStatistics.load(folder / STATISTICS)
        return PreparedDataset(folder, manifest, source, features, rows, statistics, hold)

    def fetch_scenes(self, folder: Path) -> None:
        """Unpacks the scenes that belong in the cache's `folder`, if only this copy has them."""
        if folder.exists() or not (packed := self._archive_of(folder)).is_file():
            return
        remove_tree(unfinished := folder.with_name(f"{folder.name}-unfinished"))
        try:
            with open_binary(packed) as stream, zipfile.ZipFile(stream) as archive:
                check_disk_space(folder, sum(entry.file_size for entry in archive.infolist()))
                archive.extractall(unfinished)
        except zipfile.BadZipFile:
            raise self._incomplete(packed.name) from None
        seal(unfinished)
        unfinished.rename(folder)

    def _fetch_files(self, sizes: dict[str, int], folder: Path) -> None:
        for leftover in list(folder.rglob(".*")):  # Of a copying that was killed.
            leftover.unlink()
        if not (lacking := {n: size for n, size in sizes.items() if size_of(folder / n) != size}):
            return
        check_disk_space(folder, total := sum(lacking.values()))
        with progress_bar("Copying the prepared dataset", total, "B") as bar:
            for name, size in lacking.items():
                if (target := folder / name).exists():
                    discard(target)
                if (self.path / name).is_file():
                    copy_file(self.path / name, target)
                if size_of(target) != size:
                    target.unlink(missing_ok=True)
                    raise self._incomplete(name)
                bar.update(size)

    def _key_and_sizes(self) -> tuple[str, dict[str, int]]:
        if not (file := self.path / _LISTING).exists():
            if not exists(self.path / _MEANS):
                raise InputError(
                    f"{self.path} holds no features, which lie in the cache's store. To copy a "
                    "dataset whole, run `jaxcap prepare` with data.prepared set to a new folder."
                )
            key = fingerprint([self.read_manifest(), read_json(self.path / STATISTICS)])
            return key, {name: file_stamp(self.path / name)[0] for name in _names(self.path)}
        listing = self._read_listing(file)
        return listing["key"], listing["files"]

    def _read_listing(self, file: Path) -> dict[str, Any]:
        listing = read_json(file)
        check_format_version(listing, FORMAT_VERSION, file)
        key, sizes = listing.get("key"), listing.get("files")
        is_sound = isinstance(key, str) and key.isalnum() and isinstance(sizes, dict)
        if not (is_sound and all(map(_stays_inside, sizes))):
            raise self._incomplete(_LISTING)
        return listing

    def _archive_of(self, scenes: Path) -> Path:
        return self.path / f"scenes-{scenes.name}.zip"

    def _incomplete(self, name: str) -> InputError:
        return InputError(
            f"{self.path / name} is missing or damaged. If the folder is still being copied, wait. "
            "Otherwise set data.prepared to a new folder."
        )


def _in_store(manifest: dict[str, Any], contents: dict[str, str]) -> list[tuple[Shard, int]]:
    """The copy's rows, if this machine's store has them all, as it does where the copy was made."""
    key = manifest.get("store")
    found = Store(key).find(contents.values()) if isinstance(key, str) and key.isalnum() else {}
    is_whole = all(own in found for own in contents.values())
    return [found[own] for own in contents.values()] if is_whole else []


def _in_shards(folder: Path) -> list[tuple[Shard, int]]:
    means, files = np.load(folder / _MEANS, mmap_mode="r"), sorted(folder.glob("features/*.npy"))
    allow_open_files(len(files))
    places: list[tuple[Shard, int]] = []
    for file in files:
        shard = Shard(file, means[len(places) :])
        places += [(shard, place) for place in range(len(shard.heights))]
    return places


def _names(folder: Path) -> Iterator[str]:
    """The files in a folder and below it, except hidden ones."""
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        yield from (
            (f"{path.name}/{name}" for name in _names(path)) if path.is_dir() else [path.name]
        )


def _stays_inside(name: str) -> bool:
    return not PurePosixPath(name).is_absolute() and ".." not in PurePosixPath(name).parts
