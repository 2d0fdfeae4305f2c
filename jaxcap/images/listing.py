"""Listing photos and feature files, and telling them apart by name."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import PathLike, in_bucket, names_in

_PHOTO = re.compile(r"\.(jpe?g|jfif|png|bmp|gif|tiff?|webp|p[bgnp]m|jp2|avif|hei[cf])$", re.I)
_FEATURE_FILE = re.compile(r"\.(np[yz]|h5|hdf5?|tsv(\.\d+)?)$", re.I)


def is_photo(path: PathLike) -> bool:
    return bool(_PHOTO.search(os.fspath(path)))


def is_feature_file(path: PathLike) -> bool:
    return bool(_FEATURE_FILE.search(os.fspath(path)))


def is_tsv(path: PathLike) -> bool:
    """Also true of the parts of a download, such as `features.tsv.0`."""
    return bool(re.search(r"\.tsv(\.\d+)?$", os.fspath(path), re.I))


def files_under(folder: Path) -> Iterator[Path]:
    """The visible files at any depth, in order. Follows links, but not round in a circle."""
    if in_bucket(folder):
        yield from _objects_under(folder)
        return
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {path.resolve() for path in (here, *here.parents) if path.is_relative_to(folder)}
        folders[:] = [
            name for name in visible_names(folders) if (here / name).resolve() not in above
        ]
        yield from (here / name for name in visible_names(files))


def photos_under(folder: Path) -> list[Path]:
    """The photos at any depth, in order. Refuses a folder without any."""
    if not (photos := list(filter(is_photo, files_under(folder)))):
        raise InputError(f"{folder} holds nothing to caption. Name a folder of images.")
    return photos


def _objects_under(folder: Path) -> Iterator[Path]:
    """In the order of a local folder. Asking what an entry is costs a request, so names decide."""
    subfolders = []
    for name in visible_names(names_in(folder)):
        if is_photo(name) or is_feature_file(name) or not (folder / name).is_dir():
            yield folder / name
        else:
            subfolders.append(folder / name)
    for subfolder in subfolders:
        yield from _objects_under(subfolder)


def visible_names(names: list[str]) -> list[str]:
    """In order, without hidden ones and those that macOS and an open Excel leave behind."""
    return sorted(name for name in names if not name.startswith((".", "~$", "__MACOSX")))
