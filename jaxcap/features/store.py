"""The feature store: each image's features, found by its content, in the cache.

`features/KEY/` holds the shards of one kind of features, and a shard never changes. Its index is
written first. Its values have a hidden name until they are whole and again while they are deleted,
so any other shard that lacks one of its two files is damaged.
"""

import contextlib
import itertools
import logging
import os
import time
import uuid
import zipfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxcap.base import cache
from jaxcap.base.errors import InputError
from jaxcap.base.files import replacing
from jaxcap.base.progress import progress_bar
from jaxcap.features import shards
from jaxcap.features.grids import Features
from jaxcap.features.precomputed import is_precomputed
from jaxcap.features.shards import Shard, StoredFeatures
from jaxcap.features.source import (
    Entry,
    PixelSource,
    Readable,
    as_read_by,
    contents_of,
    for_each,
    read_all,
)

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1  # It is part of the key, so releases with other formats share no shard.

_SECONDS_PER_SHARD = 120  # The most work that a kill loses.
_SHARE_OF_DISK = 0.8  # Of the room that the store could have, whatever its limit.
_DAMAGE = (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile)
_ANY = "[0-9a-f]" * 16

Places = dict[str, tuple[Shard, int]]  # By an image's content.


class Stored(NamedTuple):
    features: StoredFeatures  # A row for each entry without a fault, in order.
    faults: dict[int, str]  # By the entry's place.


def key_of(source: Readable) -> str:
    return cache.fingerprint([FORMAT_VERSION, source.recipe, source.variant])


class Store:
    """One kind of features. Any number of processes may use it at once."""

    def __init__(self, key: str, root: Path | None = None):
        self.folder = (root or cache.cache_folder() / "features") / key
        self._listed: set[str] = set()
        self._index: dict[str, tuple[str, int]] = {}  # A content's shard, and its place there.

    def get(
        self,
        source: Readable,
        entries: Sequence[Entry],
        *,
        skip_broken: bool = False,
        quiet: bool = False,
    ) -> Stored:
        """The features of `entries`. Those that are lacking are read from `source`, and kept."""
        contents = contents_of(entries := as_read_by(source, entries))
        wanted = {own: entry for own, entry in zip(contents, entries, strict=True) if own}
        faults = {
            place: entries[place].fault() or f"{entries[place].address} is no plain file."
            for place, own in enumerate(contents)
            if not own
        }
        if faults and not skip_broken:
            raise _refusal(next(iter(faults.values())))
        found, broken = self.find(wanted), set()
        if len(found) < len(wanted):
            # Those who want the same images take turns, and others seldom meet at a lock.
            with cache.building(self.folder / cache.fingerprint(list(wanted))[:2]):
                found |= self.find(wanted.keys() - found.keys())
                lacking = [entry for own, entry in wanted.items() if own not in found]
                broken = self._add(source, lacking, found, skip_broken, quiet)
        for place, own in enumerate(contents):
            if own in broken:  # Each copy of a broken file has a message with its own name.
                faults[place] = entries[place].fault() or f"Cannot read {entries[place].address}."
        pixels = None
        if isinstance(source, PixelSource):
            sound = [entry for entry in entries if entry.content in found]
            beside = Store(key_of(source.pixels), self.folder.parent)
            pixels = beside.get(source.pixels, sound, quiet=quiet).features
        places = [found[own] for own in contents if own in found]
        return Stored(StoredFeatures(places, pixels), faults)

    def find(self, contents: Collection[str]) -> Places:
        """Where those of `contents` lie that are stored. Their shards count as used just now."""
        self._list_shards()
        names = {self._index[own][0] for own in contents if own in self._index}
        cache.allow_open_files(len(names))
        opened = {name: shard for name in names if (shard := self._open(name))}
        places = {own: self._index[own] for own in contents if own in self._index}
        return {own: (opened[name], n) for own, (name, n) in places.items() if name in opened}

    def _list_shards(self) -> None:
        files = list(self.folder.glob(f"*{_ANY}.np[yz]"))
        in_flux = {_name_of(file) for file in files if file.name.startswith(".")}
        for name in sorted({_name_of(file) for file in files} - in_flux - self._listed):
            try:
                contents = shards.read_index(self.folder / f"{name}.npz", "contents")["contents"]
            except _DAMAGE:
                self._discard(name)
                continue
            self._listed.add(name)
            self._index |= {own: (name, place) for place, own in enumerate(contents.tolist())}

    def _open(self, name: str) -> Shard | None:
        try:
            shard = Shard(self.folder / f"{name}.npy")
        except _DAMAGE:
            self._discard(name)
            return None
        with contextlib.suppress(OSError):
            os.utime(shard.file)
        return shard

    def _discard(self, name: str) -> None:
        files = list(self.folder.glob(f"*{name}.np[yz]"))
        if files and not any(file.name.startswith(".") for file in files):  # Or it was evicted.
            logger.warning("%s is damaged, and is made again.", self.folder / f"{name}.npy")
            for file in files:
                file.unlink(missing_ok=True)

    def _add(
        self,
        source: Readable,
        entries: Sequence[Entry],
        found: Places,
        skip_broken: bool,
        quiet: bool,
    ) -> set[str | None]:
        """Adds the features of `entries` to the store and to `found`. Returns what is broken."""
        each = source.typical_bytes(entries) + 4 * source.shape[-1]
        _make_room(self.folder.parent, len(entries) * each)
        if not skip_broken:
            _glance_at(entries)
        work = "Importing features" if is_precomputed(source.recipe) else "Extracting features"
        bar = progress_bar(work, len(found) + len(entries), "image", len(found), transient=quiet)
        broken: set[str | None] = set()
        stops: list[BaseException] = []

        def sound_images() -> Iterator[tuple[str, Features]]:
            try:
                for entry, image in zip(entries, source.read(entries), strict=True):
                    if isinstance(image, Features):
                        yield str(entry.content), image
                    elif skip_broken:
                        broken.add(entry.content)
                    else:
                        raise _refusal(str(image))
                    bar.update()
            except BaseException as stop:  # The shard that has been begun is worth finishing.
                stops.append(stop)

        with bar, contextlib.closing(sound_images()) as images:  # type: ignore[type-var]
            for first in images:
                found |= self._write_shard(itertools.chain([first], images), source)
                cache.allow_open_files(len({shard for shard, _ in found.values()}))
        if stops:
            raise stops[0]
        return broken

    def _write_shard(self, images: Iterator[tuple[str, Features]], source: Readable) -> Places:
        """Takes as many of `images` as make one shard."""
        file, contents = self.folder / f"{uuid.uuid4().hex[:16]}.npy", []
        deadline = time.monotonic() + _SECONDS_PER_SHARD

        def some() -> Iterator[Features]:
            for content, image in itertools.islice(images, shards.ROWS_PER_SHARD):
                contents.append(content)
                yield image
                if time.monotonic() > deadline:
                    return

        with contextlib.ExitStack() as until_mapped:
            with replacing(file) as temporary:
                cache.mark_in_use(stream := until_mapped.enter_context(temporary.open("w+b")))
                index = shards.write_values(stream, some(), source.shape)
                with replacing(file.with_suffix(".npz")) as index_file:
                    np.savez(index_file, format_version=FORMAT_VERSION, contents=contents, **index)
            shard = Shard(file)
        return {content: (shard, place) for place, content in enumerate(contents)}


def read_through_store(source: Readable, entries: Sequence[Entry]) -> Iterator[Features]:
    """As `read_all`, and it keeps the features wherever the cache has room for them."""
    _glance_at(entries)
    try:
        features, faults = Store(key_of(source)).get(source, entries, skip_broken=True, quiet=True)
    except (InputError, OSError):
        return read_all(source, entries)
    if faults:
        raise InputError(faults[min(faults)])
    return features.images(range(len(entries)))


def _glance_at(entries: Sequence[Entry]) -> None:
    """Refuses a file that is too large or no image at all, before hours go into the others."""
    for_each(lambda entry: entry.glance and entry.glance(), entries, "Opening images")


def _make_room(root: Path, needed: int) -> None:
    """Deletes what killed processes left, and the shards that were used longest ago."""
    finished = []
    for file in list(root.glob(f"{_ANY}/*{_ANY}.npy")):
        with contextlib.suppress(OSError):
            status = file.stat()
            if not file.name.startswith("."):
                size = status.st_size + file.with_suffix(".npz").stat().st_size
                finished.append((status.st_mtime_ns, size, file))
            elif status.st_size:  # An empty one is about to be marked as in use.
                _delete(file)
    total = sum(size for _, size, _ in finished)
    room = total + cache.free_bytes(root)
    # Nothing is given up for features that cannot fit anyway.
    if needed <= room:
        limit = min(cache.features_limit(), _SHARE_OF_DISK * room)
        for _, size, file in sorted(finished):
            if total + needed > limit and _delete(file):
                total -= size
    cache.check_disk_space(root, needed)


def _delete(file: Path) -> bool:
    """Deletes a shard unless some process is using it."""
    name = _name_of(file)
    with contextlib.suppress(OSError), cache.unused(file):
        hidden = file.rename(file.with_name(f".deleted.{name}.npy"))
        for index in list(file.parent.glob(f"*{name}.npz")):
            index.unlink()
        hidden.unlink()
        return True
    return False


def _name_of(file: Path) -> str:
    return file.stem.rpartition(".")[2]


def _refusal(fault: str) -> InputError:
    return InputError(f"{fault} Or set data.skip_broken=true to leave such examples out.")
