"""Recognising the format of the features in a file or a folder."""

from pathlib import Path

from jaxcap.base.errors import InputError
from jaxcap.base.files import exists, file_stamp
from jaxcap.features.precomputed import arrays, bottom_up
from jaxcap.features.precomputed.stored import Stored
from jaxcap.images.listing import files_under, is_feature_file, is_tsv

FORMATS = "bottom-up .tsv, cocobu's .npz, M²'s .hdf5 or DUDA's .npy"


def feature_files(folder: Path) -> list[Path]:
    return [
        file
        for file in files_under(folder)
        if is_feature_file(file)
        and not arrays.is_companion(file)
        and (not is_tsv(file) or bottom_up.is_bottom_up(file))
    ]


def list_file(file: Path, name: str | None = None) -> list[Stored]:
    """The images in a file. `name` is that of a file which holds only one."""
    try:
        if file.suffix.lower() in (".npy", ".npz"):
            return [arrays.list_array(file, name or file.stem)]
        if is_tsv(file) or bottom_up.is_bottom_up(file):
            return bottom_up.list_rows(file)
        if is_feature_file(file):
            from jaxcap.features.precomputed.hdf5 import list_datasets  # Imports h5py.

            return list_datasets(file)
        file_stamp(file)
    except FileNotFoundError:
        raise InputError(f"{file} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    raise InputError(f"{file} is in no known format of features. Unpack it, or name {FORMATS}.")


def list_path(path: Path) -> list[Stored]:
    """All the images in what `features.path` names. A repeated row counts once."""
    if not exists(path):
        raise InputError(f"{path} does not exist. Set features.path to the file or the folder.")
    stored = [] if path.is_dir() else list_file(path)
    for folder, root in _folders(path):
        for file in feature_files(folder):
            try:
                stored += list_file(file, file.relative_to(root).with_suffix("").as_posix())
            except InputError:
                # A dead link is a missing feature, which matters only if an example needs it.
                if file.exists():
                    raise
    if not stored:
        raise InputError(f"{path} holds no features. features.path must lead to {FORMATS}.")
    return without_repeats(stored)


def without_repeats(stored: list[Stored]) -> list[Stored]:
    distinct: dict[tuple[str, str], Stored] = {}
    for image in stored:
        distinct.setdefault((image.name, repr(image.checksum or image.files)), image)
    return list(distinct.values())


def _folders(path: Path) -> list[tuple[Path, Path]]:
    """The folders to search, each with the one from which its files are named."""
    if not path.is_dir():
        return []
    # DUDA keeps the after images' features beside `features`.
    beside = (path.parent / "sc_features", path.parent / "nsc_features")
    if path.name == "features" and (others := [folder for folder in beside if folder.is_dir()]):
        return [(folder, path.parent) for folder in (path, *others)]
    return [(path, path)]
