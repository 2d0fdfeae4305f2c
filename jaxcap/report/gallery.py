"""A run's `examples/` folder: all that the figures need, without the model or the dataset.

examples.json   `format_version` and the fields of `Gallery`, without arrays and pixels
<n>-<k>.jpg     picture k of illustration n
attention.npz   the arrays of illustration n, as `<n>/<name>`

`docs/report.md` lists the models' arrays. The features add `mask [H, W]` and `boxes [H, W, 4]`.
A box is its left, top, right and bottom, as shares of the image. Boxes form a grid of one column.
A word's `regions` average the heads of the last decoder layer, and for M² also the levels.
"""

import dataclasses
import zipfile
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from jaxcap.base.errors import InputError
from jaxcap.base.files import (
    check_format_version,
    name_or_stream,
    read_json,
    remove_tree,
    replacing,
    write_json,
)

FORMAT_VERSION = 1
FOLDER = "examples"

_INDEX, _ARRAYS = "examples.json", "attention.npz"


@dataclasses.dataclass(frozen=True)
class Picture:
    """One image of a pair or of a group. Only a group's photos have captions of their own."""

    name: str
    pixels: np.ndarray | None  # [height, width, 3]. None if the file could not be read.
    caption: str = ""
    distinctive: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class Illustration:
    """One caption with what the model looked at. `docs/report.md` lists the arrays."""

    id: str
    is_pair: bool
    pictures: list[Picture]  # Before and after, or the photo and then its similar ones.
    caption: str
    words: list[str]  # One for each token.
    arrays: dict[str, np.ndarray]
    vector_names: list[str] = dataclasses.field(default_factory=list)
    references: list[str] = dataclasses.field(default_factory=list)
    is_worst: bool = False


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How the model did on one example. What the dataset does not say is None."""

    caption: str
    cider: float
    true_type: str | None = None
    stated_type: str | None = None  # Also None if the caption states no type, or several.
    camera_distance: float | None = None


@dataclasses.dataclass(frozen=True)
class Gallery:
    split: str
    step: int
    is_generated: bool
    outcomes: dict[str, Outcome]  # Of every scored example, by id.
    illustrations: list[Illustration]

    def save(self, folder: Path) -> None:
        remove_tree(folder)
        arrays: dict[str, Any] = {}
        entries = []
        for number, shown in enumerate(self.illustrations):
            arrays |= {f"{number}/{name}": array for name, array in shown.arrays.items()}
            for place, picture in enumerate(shown.pictures):
                if picture.pixels is not None:
                    with replacing(_image_file(folder, number, place)) as file:
                        Image.fromarray(picture.pixels).save(file, quality=92, subsampling=0)
            pictures = [_without(picture, "pixels") for picture in shown.pictures]
            entries.append(_without(shown, "arrays") | {"pictures": pictures})
        with replacing(folder / _ARRAYS) as file:
            np.savez_compressed(file, **arrays)
        outcomes = {id_: vars(outcome) for id_, outcome in self.outcomes.items()}
        index = vars(self) | {"outcomes": outcomes, "illustrations": entries}
        # Written last, so it marks a complete folder.
        write_json(folder / _INDEX, {"format_version": FORMAT_VERSION, **index})

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """None if the run stored no examples."""
        if not (folder / _INDEX).is_file():
            return None
        index = read_json(folder / _INDEX)
        check_format_version(index, FORMAT_VERSION, folder / _INDEX)
        try:
            with (
                name_or_stream(folder / _ARRAYS) as file,
                np.load(file, allow_pickle=False) as stored,
            ):
                arrays = dict(stored)
            return cls(
                index["split"],
                index["step"],
                index["is_generated"],
                {id_: Outcome(**outcome) for id_, outcome in index["outcomes"].items()},
                [
                    _load_illustration(folder, number, entry, arrays)
                    for number, entry in enumerate(index["illustrations"])
                ],
            )
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{folder} is damaged ({error}). Copy all of it again, or remove it."
            ) from None


def _load_illustration(
    folder: Path, number: int, entry: dict[str, Any], arrays: dict[str, np.ndarray]
) -> Illustration:
    pictures = [
        Picture(pixels=_load_pixels(_image_file(folder, number, place)), **picture)
        for place, picture in enumerate(entry["pictures"])
    ]
    prefix = f"{number}/"
    own = {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
    fields: dict[str, Any] = entry | {"pictures": pictures, "arrays": own}
    return Illustration(**fields)


def _load_pixels(file: Path) -> np.ndarray | None:
    if not file.exists():
        return None
    with name_or_stream(file) as source, Image.open(source) as image:
        return np.asarray(image.convert("RGB"))


def _image_file(folder: Path, number: int, place: int) -> Path:
    return folder / f"{number}-{place}.jpg"


def _without(record: Any, field: str) -> dict[str, Any]:
    return {name: value for name, value in vars(record).items() if name != field}
