"""What a backbone and precomputed features have in common."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

from jaxcap.errors import InputError
from jaxcap.features.grids import Features
from jaxcap.files import PathLike


@dataclasses.dataclass(frozen=True, slots=True)
class Entry:
    """One image as a source has found it, not yet read."""

    address: str  # As `jaxcap caption` takes it.
    stamp: Any  # JSON that stands in for the content. None if there is nothing to read.
    load: Callable[[], Any]
    # Raises the faults that show without reading it all.
    glance: Callable[[], Any] | None = None

    @classmethod
    def missing(cls, address: str, message: str) -> Self:
        def refuse() -> None:
            raise InputError(message)

        return cls(address, None, refuse)

    @property
    def is_missing(self) -> bool:
        return self.stamp is None

    def attempt(self) -> Any:
        """What `load` returns, or the `InputError` that it raises."""
        try:
            return self.load()
        except InputError as error:
            return InputError(str(error))  # Its traceback would keep the file's content alive.

    def fault(self) -> str | None:
        """Why it cannot be read, if it cannot."""
        return str(result) if isinstance(result := self.attempt(), InputError) else None


class FeatureSource(Protocol):
    @property
    def recipe(self) -> dict[str, Any]:
        """What kind of features these are. A run works on any that have its recipe."""

    @property
    def origin(self) -> dict[str, Any]:
        """A `name` for people, and the Hub's `revision` if there is one."""

    @property
    def shape(self) -> tuple[int | None, int, int]:
        """One image's `[H, W, C]`. Regions vary in number, so their H is None."""

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        """An entry for each of a dataset's images."""

    def files_in(self, folder: Path) -> list[Path]:
        """The files in a folder and below it that this source takes."""

    def open_files(self, addresses: Sequence[PathLike]) -> list[list[Entry]]:
        """The images in each file that a user names."""

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        """Each image's features `[H, W, C]` without padding, or why it has none."""

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        """About how much disk the features of one of `entries` take."""


def read_all(source: FeatureSource, entries: Sequence[Entry]) -> Iterator[Features]:
    """As `source.read`, but stops at the first fault."""
    for image in source.read(entries):
        if isinstance(image, InputError):
            raise image
        yield image
