"""`data.prepared`: a lasting copy of a prepared dataset, from which machines fill their caches.

It holds the prepared dataset's files, of which the manifest is written last, and:

shared.json        format version, the entry's name in the cache, each file's size, and settings
scenes-<key>.zip   generated scenes, which another processor might render a little differently
"""

import logging
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from jaxcap.base.cache import (
    building,
    cache_folder,
    check_disk_space,
    fingerprint,
    is_intact,
    reopen,
    seal,
    size_of,
)
from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    PathLike,
    as_path,
    check_format_version,
    copy_file,
    exists,
    file_stamp,
    open_binary,
    read_json,
    remove_tree,
    write_json,
)
from jaxcap.base.progress import progress_bar
from jaxcap.features import prepared

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_LISTING = "shared.json"


class SharedCopy:
    def __init__(self, path: PathLike):
        self.path = as_path(path)

    @property
    def is_complete(self) -> bool:
        return exists(self.path / prepared.MANIFEST)

    def read_manifest(self) -> dict[str, Any]:
        manifest = read_json(self.path / prepared.MANIFEST)
        check_format_version(manifest, prepared.FORMAT_VERSION, self.path / prepared.MANIFEST)
        return manifest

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
        self, dataset: prepared.PreparedDataset, settings: dict[str, Any], scenes: Path | None
    ) -> None:
        """`settings` are the config keys that shaped it, and that its manifest does not show."""
        logger.info("Storing the prepared dataset in %s", self.path)
        sizes = {name: (dataset.folder / name).stat().st_size for name in _names(dataset.folder)}
        listing = {"format_version": FORMAT_VERSION, "key": dataset.folder.name, "files": sizes}
        write_json(self.path / _LISTING, listing | {"settings": settings})
        if scenes:
            with tempfile.TemporaryDirectory(dir=scenes.parent) as scratch:
                with zipfile.ZipFile(packed := Path(scratch, "scenes.zip"), "w") as archive:
                    for name in _names(scenes):
                        archive.write(scenes / name, name)
                copy_file(packed, self._archive_of(scenes))
        names = sorted(sizes, key=lambda name: name == prepared.MANIFEST)
        with progress_bar("Storing", sum(sizes.values()), "B") as bar:
            for name in names:
                copy_file(dataset.folder / name, self.path / name)
                bar.update(sizes[name])

    def check_settings(self, settings: dict[str, Any]) -> None:
        file = self.path / _LISTING
        stored = self._read_listing(file).get("settings", {}) if file.exists() else settings
        for key, value in settings.items():
            if stored.get(key) != value:
                raise InputError(
                    f"{self.path} was prepared with {key}={stored.get(key)}, and here it is "
                    f"{value}. Set data.prepared to a new folder."
                )

    def fetch(self) -> prepared.PreparedDataset:
        """The dataset in this machine's cache. An interrupted copy goes on where it stopped."""
        key, sizes = self._key_and_sizes()
        folder = cache_folder() / "prepared" / key
        unfinished = folder.with_name(f"{key}-unfinished")
        with building(unfinished):
            if not is_intact(folder):
                reopen(folder, unfinished)
                lacking = {n: s for n, s in sizes.items() if size_of(unfinished / n) != s}
                check_disk_space(unfinished, total := sum(lacking.values()))
                with progress_bar("Copying the prepared dataset", total, "B") as bar:
                    for name, size in lacking.items():
                        self._fetch_file(name, size, unfinished / name)
                        bar.update(size)
                seal(unfinished)
                unfinished.rename(folder)
        return prepared.PreparedDataset(folder)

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

    def _fetch_file(self, name: str, size: int, target: Path) -> None:
        if not (self.path / name).is_file():
            raise self._incomplete(name)
        copy_file(self.path / name, target)
        if size != target.stat().st_size:
            target.unlink()
            raise self._incomplete(name)

    def _key_and_sizes(self) -> tuple[str, dict[str, int]]:
        if not (file := self.path / _LISTING).exists():  # It was copied by hand from a cache.
            key = fingerprint([self.read_manifest(), read_json(self.path / "statistics.json")])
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


def _names(folder: Path) -> Iterator[str]:
    """The files in a folder and below it, except hidden ones."""
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith(".")):
        yield from (
            (f"{path.name}/{name}" for name in _names(path)) if path.is_dir() else [path.name]
        )


def _stays_inside(name: str) -> bool:
    return not PurePosixPath(name).is_absolute() and ".." not in PurePosixPath(name).parts
