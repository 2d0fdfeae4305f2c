"""NumPy files, one for each image: ImageCaptioning.pytorch's `cocobu` folders, and DUDA's."""

import contextlib
import functools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from jaxcap.base.errors import InputError
from jaxcap.base.files import absolute, name_or_stream, open_binary
from jaxcap.base.identity import stamp_of
from jaxcap.features.grids import Features
from jaxcap.features.precomputed.stored import Stored, as_features, check_header

_KEYS = ("feat", "z")  # The second is that of the test server's images.


def is_companion(file: Path) -> bool:
    """Whether the file holds the boxes or the mean of the features in an `_att` folder."""
    return file.parent.name.endswith(("_box", "_fc"))


def list_array(file: Path, name: str) -> Stored:
    whole = absolute(file, follow_links=False)
    boxes, stamps = _boxes_file(whole), [stamp_of(file)]
    if boxes:
        with contextlib.suppress(OSError):  # Reading reports it.
            stamps.append(stamp_of(boxes))
    return Stored(name, str(file), str(file), tuple(stamps), functools.partial(_read, file, boxes))


def _boxes_file(file: Path) -> Path | None:
    folder = file.parent
    if not folder.name.endswith("_att"):
        return None
    beside = folder.with_name(folder.name.removesuffix("att") + "box")
    return beside / f"{file.stem}.npy" if beside.is_dir() else None


def _read(file: Path, boxes_file: Path | None) -> Features:
    values = _load(file)
    if values.ndim == 3 and file.suffix.lower() == ".npy":
        if values.shape[2] > 2 * max(values.shape[:2]):
            raise InputError(
                f"{file} has the shape {values.shape}, which seems to have its channels last. "
                "Save [channels, height, width], as DUDA does."
            )
        values = values.transpose(1, 2, 0)
    return as_features(values, str(file), _load(boxes_file) if boxes_file else None)


def _load(file: Path) -> np.ndarray:
    try:
        with _opened(file) as stream:
            is_first_version = npy.read_magic(stream) == (1, 0)
            header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, _, dtype = header(stream)
            check_header(shape, dtype, str(file))
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Complete the download.") from None
    except Exception as error:  # NumPy, zipfile and zlib fail with many types.
        raise InputError(
            f"Cannot read the array in {file} ({error}). Replace it with an intact copy."
        ) from None


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[IO[bytes]]:
    if file.suffix.lower() == ".npy":
        with open_binary(file) as stream:
            yield stream
        return
    with name_or_stream(file) as source, zipfile.ZipFile(source) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        if not (key := next((key for key in _KEYS if key in keys), None)):
            raise InputError(
                f"{file} has no array called 'feat', only {keys[:10]}. "
                "Save the features with np.savez(file, feat=features)."
            )
        with archive.open(f"{key}.npy") as member:
            yield member
