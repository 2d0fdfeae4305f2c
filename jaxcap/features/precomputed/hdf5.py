"""The HDF5 file of the M² Transformer (Cornia et al., 2020): `<id>_features`, `<id>_boxes`."""

import functools
from pathlib import Path

import h5py
import numpy as np

from jaxcap.base.errors import InputError
from jaxcap.base.identity import stamp_of
from jaxcap.features.grids import Features
from jaxcap.features.precomputed.download import local_copy
from jaxcap.features.precomputed.stored import Stored, as_features, check_header

_DAMAGE = (OSError, KeyError, RuntimeError, TypeError, ValueError)


def list_datasets(file: Path) -> list[Stored]:
    """The file stays open while any of these is in use, since opening rereads all its names."""
    stamp = stamp_of(file)
    local = local_copy(file)
    try:
        opened = h5py.File(local, "r", locking="best-effort")
        keys = {key for key in opened if isinstance(key, str)}
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read {file} as HDF5 ({error}). If it was cut short, download it again."
        ) from None
    stored = []
    for id_ in sorted(key.removesuffix("_features") for key in keys if key.endswith("_features")):
        read = functools.partial(_read, opened, file, id_, f"{id_}_boxes" in keys)
        stored.append(Stored(id_, f"{file}#{id_}", f"{file}, {id_}_features", (stamp,), read))
    return stored


def _read(opened: h5py.File, file: Path, id_: str, has_boxes: bool) -> Features:
    place = f"{file}, {id_}_features"
    values = _load(opened, file, f"{id_}_features")
    if values.ndim != 2:
        raise InputError(f"{place} has the shape {values.shape}. Store [regions, channels].")
    return as_features(values, place, _load(opened, file, f"{id_}_boxes") if has_boxes else None)


def _load(opened: h5py.File, file: Path, key: str) -> np.ndarray:
    place = f"{file}, {key}"
    try:
        # Links and external storage would let a download read any file on this machine.
        dataset = opened[key] if isinstance(opened.get(key, getlink=True), h5py.HardLink) else None
        if not isinstance(dataset, h5py.Dataset) or dataset.is_virtual or dataset.external:
            raise InputError(f"{place} is a link or a group. Store the array itself in the file.")
        check_header(dataset.shape or (), dataset.dtype, place)
        if dataset.size and not dataset.id.get_storage_size():  # HDF5 would supply zeros.
            raise InputError(f"{place} was created but never written. Extract it again.")
        return np.asarray(dataset[()])
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"Cannot read {place} ({error}). Download the file again.") from None
