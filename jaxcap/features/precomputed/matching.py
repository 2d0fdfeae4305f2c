"""Which stored features belong to which image of a dataset."""

import collections
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from jaxcap.images.listing import is_photo

_COCO_NAME = re.compile(r"(?:COCO_[a-z-]+\d{4}_)?([0-9]{1,18})")


class Match(NamedTuple):
    candidates: list[int]  # The stored names that fit an image best. Sound if there is one.
    rival: int | None = None  # Another image with as good a claim to it, or a better one.


class _Name(NamedTuple):
    folders: tuple[str, ...]
    stem: str
    extension: str


def match_names(images: Sequence[str], stored: Sequence[str]) -> list[Match]:
    """For each image, the stored names with its file name, or else its stem, or else its number.

    Among names that are alike, such as `bef/1` and `aft/1`, the folders decide.
    """
    wanted, offered = list(map(_parse, images)), list(map(_parse, stored))
    image_folders = {ending for name in wanted for ending in _endings(name.folders)}
    by_key, scopes = collections.defaultdict(list), set()
    for place, name in enumerate(offered):
        # Features in a folder that is called like one of the images' are for that folder alone.
        scope = next(ending for ending in _endings(name.folders) if ending in image_folders)
        scopes.add(scope)
        for key in _keys(name):
            by_key[scope, key].append(place)

    matches, claims = [], collections.defaultdict(list)
    for image, name in enumerate(wanted):
        # Where an image's folder has features of its own, no other folder's stand in.
        scope = next((ending for ending in _endings(name.folders) if ending in scopes), ())
        fits = {
            place: (len(scope), _closeness(name, offered[place]))
            for key in _keys(name)
            for place in by_key.get((scope, key), ())
            if offered[place].extension in ("", name.extension) or not name.extension
        }
        best = max(fits.values(), default=None)
        matches.append(Match([place for place, fit in fits.items() if fit == best]))
        if len(matches[-1].candidates) == 1:
            claims[matches[-1].candidates[0]].append((best, image))

    for claimants in claims.values():
        if len(claimants) > 1:
            (best, first), (next_best, second) = sorted(claimants, reverse=True)[:2]
            for _, image in claimants:
                if image != first or best == next_best:
                    rival = second if image == first else first
                    matches[image] = matches[image]._replace(rival=rival)
    return matches


def _parse(name: str) -> _Name:
    *folders, last = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    stem, _, extension = last.rpartition(".") if is_photo(last) else (last, "", "")
    # DUDA keeps the features of sc_images/ in sc_features/.
    alike = tuple(folder.replace("features", "images") for folder in folders)
    return _Name(alike, stem, extension.lower())


def _endings(folders: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The longest first."""
    return [folders[start:] for start in range(len(folders) + 1)]


def _keys(name: _Name) -> list[str | int]:
    found = _COCO_NAME.fullmatch(name.stem)
    return [name.stem, int(found[1])] if found else [name.stem]


def _closeness(image: _Name, stored: _Name) -> tuple[bool, bool]:
    return image.stem == stored.stem, image.extension == stored.extension
