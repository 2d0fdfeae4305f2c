"""Precomputed features in the place of a backbone."""

import collections
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, exists
from jaxcap.config import FeaturesConfig
from jaxcap.features.grids import Features
from jaxcap.features.precomputed import formats
from jaxcap.features.precomputed.matching import Match, match_names
from jaxcap.features.precomputed.stored import Stored, digest_of
from jaxcap.features.source import Entry, check_unchanged
from jaxcap.images.listing import is_feature_file, is_photo
from jaxcap.images.loading import ImageLike, is_path

Shape = tuple[int | None, int, int]
T = TypeVar("T")

_SAMPLE_SIZE = 25


def is_precomputed(recipe: Mapping[str, Any]) -> bool:
    return "precomputed" in recipe


def describe_recipe(recipe: Mapping[str, Any]) -> str:
    if not is_precomputed(recipe):
        return "a backbone's features"
    return f"precomputed {_in_words(recipe['shape'])}"


class Importer:
    """The features in `config.path`, or else any of the kind that a run's `recipe` states."""

    def __init__(self, config: FeaturesConfig, recipe: Mapping[str, Any] | None = None):
        self._path, self._max_regions = as_path(config.path or ""), config.max_regions
        self.shape: Shape = tuple(recipe["shape"]) if recipe else _usual_shape(self._stored)

    @property
    def recipe(self) -> dict[str, Any]:
        return {"precomputed": True, "shape": list(self.shape)}

    @property
    def variant(self) -> int:
        return self._max_regions

    @property
    def origin(self) -> dict[str, Any]:
        return {"name": describe_recipe(self.recipe), "revision": None}

    def locate(self, folder: Path, names: Sequence[str]) -> list[Entry]:
        matches = match_names(names, [image.name for image in self._stored])
        return [
            Entry.missing(name, problem)
            if (problem := self._problem(name, match, names))
            else self._entry(self._stored[match.candidates[0]])
            for name, match in zip(names, matches, strict=True)
        ]

    def files_in(self, folder: Path) -> list[Path]:
        return formats.feature_files(folder)

    def open_files(self, images: Sequence[ImageLike]) -> list[list[Entry]]:
        """Takes files, and `FILE#ID` for one image of a file that holds several."""
        if not all(map(is_path, images)):
            raise InputError(
                "This run was trained on precomputed features, so it takes no image in memory. "
                "Extract the image's features with the same network, and name their file."
            )
        listed = functools.cache(_by_name)
        opened = []
        for address in map(str, images):
            file, _, id_ = address.rpartition("#")
            if not is_feature_file(file):
                file, id_ = address, ""
            try:
                opened.append(self._open(listed(as_path(file)), file, id_))
            except InputError as error:
                opened.append([Entry.missing(address, str(error))])
        return opened

    def read(self, entries: Sequence[Entry]) -> Iterator[Features | InputError]:
        return map(Entry.attempt, entries)

    def typical_bytes(self, entries: Sequence[Entry]) -> int:
        sample = self.read(_spread([entry for entry in entries if not entry.is_missing]))
        sizes = [image.values.nbytes for image in sample if isinstance(image, Features)]
        return sum(sizes) // max(len(sizes), 1)

    @functools.cached_property
    def _stored(self) -> list[Stored]:
        return formats.list_path(self._path)

    def _problem(self, name: str, match: Match, names: Sequence[str]) -> str | None:
        found = [self._stored[place] for place in match.candidates]
        if not found:
            return (
                f"{self._path} has no features for {name}; its ids look like "
                f"{self._stored[0].name!r}."
            )
        if len(found) > 1:
            return _ambiguous(name, found)
        if match.rival is not None:
            return (
                f"{found[0].place} could be the features of {name} or of {names[match.rival]}. "
                "Give each image its own, under its own name."
            )
        return None

    def _open(self, by_name: Mapping[str, list[Stored]], file: str, id_: str) -> list[Entry]:
        if id_ and id_ not in by_name:
            raise InputError(f"{file} has no id {id_!r}. Its ids look like {min(by_name)!r}.")
        return [
            self._entry(found[0])
            if len(found) == 1
            else Entry.missing(found[0].address, _ambiguous(found[0].name, found))
            for found in ([by_name[id_]] if id_ else by_name.values())
        ]

    def _entry(self, stored: Stored) -> Entry:
        known: list[str | None] = []
        load = functools.partial(_load, stored, known, self.shape, self._max_regions)
        return Entry(stored.address, stored.digest, load, None, known)


def _by_name(file: Path) -> dict[str, list[Stored]]:
    if is_photo(file):
        raise InputError(
            f"{file} is a photo, and this run was trained on precomputed features. jaxcap does "
            "not have the network that made them, and another one's would mean nothing to the "
            "model. Extract the photo's features with the same network, and name that file."
        )
    if exists(file) and file.is_dir():
        raise InputError(f"{file} is a folder. Name the files in it, or use --input.")
    by_name: dict[str, list[Stored]] = {}
    for stored in formats.without_repeats(formats.list_file(file)):
        by_name.setdefault(stored.name, []).append(stored)
    if not by_name:
        raise InputError(f"{file} holds no features. Name {formats.FORMATS}.")
    return by_name


def _load(stored: Stored, known: list[str | None], shape: Shape, max_regions: int) -> Features:
    features = stored.read()
    check_unchanged(stored.place, known, lambda: digest_of(features))
    if (found := _shape_of(features)) != shape:
        raise InputError(
            f"{stored.place} holds {_in_words(found)}, where {_in_words(shape)} are needed. "
            "Extract all features with the same network and settings."
        )
    return features if shape[0] else features.take(np.arange(len(features.values))[:max_regions])


def _usual_shape(stored: Sequence[Stored]) -> Shape:
    """By vote, so that one odd file is blamed rather than all the others."""
    votes, faults = collections.Counter[Shape](), []
    for image in _spread(stored):
        try:
            votes[_shape_of(image.read())] += 1
        except InputError as error:
            faults.append(str(error))
    if not votes:
        raise InputError(faults[0])
    return votes.most_common(1)[0][0]


def _shape_of(features: Features) -> Shape:
    height, width, channels = features.values.shape
    return None if width == 1 else height, width, channels


def _in_words(shape: Shape) -> str:
    height, width, channels = shape
    return f"{f'{height}×{width} grids' if height else 'regions'} of {channels} channels"


def _ambiguous(name: str, found: Sequence[Stored]) -> str:
    return f"Both {found[0].place} and {found[1].place} could be {name}'s features. Keep one."


def _spread(items: Sequence[T]) -> Sequence[T]:
    return items[:: math.ceil(len(items) / _SAMPLE_SIZE) or 1]
