"""Photo files as entries, which needs no backbone."""

import functools
import hashlib
from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import as_path, in_bucket
from jaxcap.base.identity import DIGITS, file_digest, remembered, stamp_of
from jaxcap.features.source import Entry
from jaxcap.images.loading import check_image_header, load_image

_COMPARED_SIDE = 128


def photo_entry(path: str, height: int = 32, width: int = 32) -> Entry:
    try:
        stamp_of(file := as_path(path))
    except (OSError, ValueError):
        return Entry.missing(path, f"The image {path} does not exist. Check the path.")
    return Entry(
        path,
        functools.partial(_digest, file),
        functools.partial(load_image, path, height, width),
        functools.partial(check_image_header, path),
    )


def pixel_digest(photo: Entry) -> str | None:
    """The same for copies that differ only in their metadata or in a lossless format."""

    def compute() -> str:
        pixels = load_image(photo.address, _COMPARED_SIDE, _COMPARED_SIDE)
        return hashlib.sha256(pixels.tobytes()).hexdigest()[:DIGITS]

    try:
        return photo.content and remembered(f"pixels of {photo.content}", [], compute)
    except InputError:
        return None


def _digest(file: Path) -> str:
    if not (in_bucket(file) or file.is_file()):
        raise OSError(f"{file} is no plain file.")  # Reading a pipe would use it up.
    return file_digest(file)
