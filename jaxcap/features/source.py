"""What a backbone and precomputed features have in common."""

import contextlib
import dataclasses
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, in_bucket
from jaxcap.base.identity import DIGITS, file_digest, stamp_of
from jaxcap.base.progress import progress_bar
from jaxcap.features.grids import Features
from jaxcap.images.loading import ImageLike, check_image_header, decoded, is_path

T = TypeVar("T")

_CHUNK = 64


@dataclasses.dataclass(frozen=True)
class Entry:
    """One image as a source has found it, not yet read."""

    address: str  # As `jaxcap caption` takes it.
    digest: Callable[[], str] | None  # Of the content. None if there is nothing to read.
    load: Callable[..., Any]  # That of a photo takes another preprocessing than its own.
    # Raises the faults that show without reading it all.
    glance: Callable[[], Any] | None = None
    # Holds `content` once that is known. A `load` may share the list, for `check_unchanged`.
    _content: list[str | None] = dataclasses.field(default_factory=list, compare=False)

    @classmethod
    def missing(cls, address: str, message: str) -> Self:
        def refuse() -> None:
            raise InputError(message)

        return cls(address, None, refuse)

    @property
    def is_missing(self) -> bool:
        return self.digest is None

    @property
    def content(self) -> str | None:
        """The digest, or None if the image cannot be read."""
        # Before Python 3.12, all threads would share the one lock of a `cached_property`.
        if not self._content:
            try:
                self._content.append(self.digest() if self.digest else None)
            except (InputError, OSError):
                self._content.append(None)
        return self._content[0]

    def attempt(self) -> Any:
        """What `load` returns, or the `InputError` that it raises."""
        try:
            return self.load()
        except InputError as error:
            return InputError(str(error))  # Its traceback would keep the file's content alive.

    def fault(self) -> str | None:
        """Why it cannot be read, if it cannot."""
        return str(result) if isinstance(result := self.attempt(), InputError) else None


class Readable(Protocol):
    """What the store needs of a source."""

    @property
    def recipe(self) -> dict[str, Any]:
        """What kind of features these are. A run works on any that have its recipe."""

    @property
    def variant(self) -> Any:
        """What else decides the stored values, though no run is bound to it."""

    @property
    def shape(self) -> tuple[int | None, int, int]:
        """One image's `[H, W, C]`. Regions vary in number, so their H is None."""

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        """Each image's features `[H, W, C]` and their mask, or why it has none."""

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        """About how much disk the features of one of `entries` take."""


class FeatureSource(Readable, Protocol):
    @property
    def origin(self) -> dict[str, Any]:
        """A `name` for people, and the Hub's `revision` if there is one."""

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        """An entry for each of a dataset's images."""

    def files_in(self, folder: Path) -> list[Path]:
        """The files in a folder and below it that this source takes."""

    def open_files(self, images: Sequence[ImageLike]) -> list[list[Entry]]:
        """The entries of each file that a user names, or of each image in memory."""


@runtime_checkable
class PixelSource(Protocol):
    """A source whose features come with small copies of the images."""

    @property
    def pixels(self) -> Readable:
        """Reads those from the same entries."""


@runtime_checkable
class PairSource(Protocol):
    """A source for which an image's features depend on the other image of its pair."""

    def halves(self, before: Entry, after: Entry) -> list[Entry]:
        """The two entries that it reads and stores in their place."""


def as_read_by(source: Readable, entries: Sequence[Entry]) -> Sequence[Entry]:
    """A `PairSource` must be given one pair's images after another."""
    if not isinstance(source, PairSource):
        return entries
    pairs = zip(entries[::2], entries[1::2], strict=True)
    return [half for pair in pairs for half in source.halves(*pair)]


def photo_entry(
    image: ImageLike,
    preprocess: Callable[[Image.Image], Any] = lambda _: None,
    number: int = 1,
    least_side: int | None = None,
) -> Entry:
    """An entry that loads as `preprocess` of the image. One in memory is called by `number`."""
    address = str(image) if is_path(image) else f"image {number}"
    if is_path(image):
        try:
            stamp_of(as_path(image))
        except (OSError, ValueError):
            return Entry.missing(address, f"The image {address} does not exist. Check the path.")

    digest = functools.partial(_digest, image)
    glance = functools.partial(check_image_header, image, address)
    known: list[str | None] = []

    def load(preprocess: Callable[[Image.Image], Any] = preprocess) -> Any:
        with decoded(image, address, least_side) as picture:
            if is_path(image):  # The file is read again only if its stamp has changed.
                check_unchanged(address, known, digest)
            return preprocess(picture)

    return Entry(address, digest, load, glance, known)


def check_unchanged(address: str, known: Sequence[str | None], digest: Callable[[], str]) -> None:
    """A file is read up to hours after it was identified, and kept under the `known` digest."""
    with contextlib.suppress(OSError):
        if not any(known) or digest() in known:
            return
    raise InputError(f"{address} changed while jaxcap was working on it. Run the command again.")


def _digest(image: ImageLike) -> str:
    if is_path(image):
        if not (in_bucket(file := as_path(image)) or file.is_file()):
            raise OSError(f"{file} is no plain file.")  # Reading a pipe would use it up.
        return file_digest(file)
    if not isinstance(image, bytes):
        with decoded(image) as picture:
            image = repr(picture.size).encode() + picture.tobytes()
    return hashlib.sha256(image).hexdigest()[:DIGITS]


def contents_of(entries: Sequence[Entry]) -> list[str | None]:
    return for_each(lambda entry: entry.content, entries, "Identifying images")


def for_each(function: Callable[[Entry], T], entries: Sequence[Entry], work: str) -> list[T]:
    """Maps in threads, with a progress bar."""
    chunks = [entries[start : start + _CHUNK] for start in range(0, len(entries), _CHUNK)]
    results: list[T] = []
    with (
        ThreadPoolExecutor() as pool,
        progress_bar(work, len(entries), "image", transient=True) as bar,
    ):
        for done in pool.map(lambda chunk: list(map(function, chunk)), chunks):
            results += done
            bar.update(len(done))
    return results


def read_all(source: Readable, entries: Sequence[Entry]) -> Iterator[Features]:
    """As `source.read`, but adds any pixels, and stops at the first fault."""
    small = read_all(source.pixels, entries) if isinstance(source, PixelSource) else None
    for image in source.read(as_read_by(source, entries)):
        if isinstance(image, InputError):
            raise image
        yield image._replace(pixels=next(small).values) if small else image
